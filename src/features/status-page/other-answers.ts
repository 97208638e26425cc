import { setTimeout as sleep } from 'node:timers/promises';
import { askMember, type MemberAnswer } from '../../client/group-status.ts';
import type { MemberStatus, MemberSummary } from '../../core/model/status.ts';
import { isFitToShow } from './answer-shape.ts';

/** An update of the page waits this long for the others. A member that is slower shows on the next one. */
const WAIT_MS = 250;

/** After this long with no visitor, the answers say nothing of the present. The next page waits for every member. */
const STALE_MS = 2000;

/** The other members' `/status`, since only a member itself knows its troubles. */
export class OtherAnswers {
  private readonly latest = new Map<string, MemberAnswer>();
  private readonly asking = new Map<string, Promise<void>>();
  private refreshedAtMs = -Infinity;

  constructor(private readonly group: string) {}

  async of(own: MemberStatus | null): Promise<MemberAnswer[]> {
    const others = own?.members.filter(({ name }) => name !== own.name) ?? [];
    const isStale = performance.now() - this.refreshedAtMs > STALE_MS;
    const due = others.filter(({ name }) => !this.asking.has(name));
    for (const member of due) this.asking.set(member.name, this.ask(member));
    const answered = Promise.all(
      (isStale ? others : due).map(({ name }) => this.asking.get(name) ?? Promise.resolve()),
    );
    await (isStale ? answered : Promise.race([answered, sleep(WAIT_MS, null, { ref: false })]));
    this.refreshedAtMs = performance.now();
    return others.flatMap(({ name }) => this.latest.get(name) ?? []);
  }

  private async ask(member: MemberSummary): Promise<void> {
    const answer = await askMember(member, this.group);
    this.asking.delete(member.name);
    if (answer && isFitToShow(answer)) this.latest.set(member.name, answer);
    else this.latest.delete(member.name);
  }
}
