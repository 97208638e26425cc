import type { GroupNews, OwnNews } from '../../adapters/formats/proxy-link.ts';
import { compareStamps } from '../../core/model/record.ts';

/**
 * What the proxy believes of the group, from the last news of each agent that it hears. The newest record wins, and is
 * kept when its agents fall silent, so an agent that is cut off misleads nobody.
 */
export class GroupView {
  /** Null until an agent has told of the group. */
  news: GroupNews | null = null;
  /** What the primary's own agent says, if it is heard. */
  own: OwnNews | null = null;
  /** When an agent last knew a record as new as `news`. */
  private heardAtMs = -Infinity;

  update(heard: readonly GroupNews[], nowMs: number): void {
    for (const each of heard) if (this.isNewest(each)) this.believe(each, nowMs);
    // The group may have been founded again, or its store have gone back. Only a primary with a lease can prove that.
    const isForgotten = this.news !== null && nowMs - this.heardAtMs > 2 * this.news.timeoutMs;
    const serving = isForgotten ? heard.find(({ own }) => own?.state === 'writable') : undefined;
    if (serving) this.believe(serving, nowMs);
    this.own = heard.find((each) => each.own && isSamePrimary(each, this.news))?.own ?? null;
  }

  private isNewest({ groupId, stamp }: GroupNews): boolean {
    return !this.news || (groupId === this.news.groupId && compareStamps(stamp, this.news.stamp) >= 0);
  }

  private believe(news: GroupNews, nowMs: number): void {
    this.news = news;
    this.heardAtMs = nowMs;
  }
}

type Elected = Pick<GroupNews, 'groupId' | 'primary'>;

/** Whether both name one Redis process, at one address, as the primary of one epoch. */
export function isSamePrimary(a: Elected | null, b: Elected | null): boolean {
  const idOf = ({ groupId, primary }: Elected): string =>
    [groupId, primary?.epoch, primary?.runId, primary?.host, primary?.port].join();
  return !!a?.primary && !!b?.primary && idOf(a) === idOf(b);
}
