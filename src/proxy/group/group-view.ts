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
    const serving = isForgotten ? heard.find(({ own }) => own?.hasLease) : undefined;
    if (serving) this.believe(serving, nowMs);
    const told = heard.find((each) => each.own && isSamePrimary(each, this.news));
    this.own = told?.own ?? null;
    // An agent that has restarted may go by an old record, with fewer voters than there are.
    if (told?.own && this.news && compareStamps(told.stamp, this.news.stamp) < 0) {
      this.own = { ...told.own, confirmations: Math.max(told.own.confirmations, this.news.confirmations) };
    }
  }

  private isNewest({ groupId, stamp }: GroupNews): boolean {
    return !this.news || (groupId === this.news.groupId && compareStamps(stamp, this.news.stamp) >= 0);
  }

  private believe(news: GroupNews, nowMs: number): void {
    this.news = news;
    this.heardAtMs = nowMs;
  }
}

type NamesPrimary = Pick<GroupNews, 'groupId' | 'primary'>;

/** Whether both name one Redis process, at one address, as the primary of one epoch. */
export function isSamePrimary(a: NamesPrimary | null, b: NamesPrimary | null | undefined): boolean {
  const idOf = ({ groupId, primary }: NamesPrimary): string =>
    [groupId, primary?.epoch, primary?.runId, primary?.host, primary?.port].join();
  return !!a?.primary && !!b?.primary && idOf(a) === idOf(b);
}
