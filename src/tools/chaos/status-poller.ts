import type { GroupRecord } from '../../core/model/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import type { MemberUnderTest } from './group-under-test.ts';
import type { RoleSpan, ChaosRound, SeenRole } from './report.ts';

const POLL_MS = 200;
/** An agent that takes longer than this to answer is shown as `no-answer` from the moment of the request. */
const SLOW_ANSWER_MS = 1_000;

/** Polls each agent's status, for the roles of the timeline and the failovers that the agents report. */
export class StatusPoller {
  private readonly changes = new Map<string, { readonly role: SeenRole; readonly fromMs: number }[]>();
  private readonly failovers = new Map<number, ChaosRound['failovers'][number]>();
  private readonly polling = new Set<MemberUnderTest>();
  private readonly ticker: NodeJS.Timeout;

  constructor(
    members: readonly MemberUnderTest[],
    private readonly clock: () => number,
    /** Gets each record that an agent shows, and the performance.now() of the poll before. */
    private readonly onRecord: (record: GroupRecord, sinceMs: number) => void,
  ) {
    this.ticker = setInterval(() => members.forEach((member) => void this.poll(member)), POLL_MS);
  }

  get roles(): RoleSpan[] {
    return [...this.changes].flatMap(([member, changes]) =>
      changes.map((change, at) => ({ member, ...change, toMs: changes[at + 1]?.fromMs ?? this.clock() })),
    );
  }

  collectFailovers(record: MemberStatus['record'] | undefined): void {
    for (const { epoch, from, to, cause, lossy } of record?.history ?? []) {
      this.failovers.set(epoch, { epoch, from, to, cause, lossy });
    }
  }

  failoversAfter(epoch: number): ChaosRound['failovers'] {
    return [...this.failovers.values()].filter((change) => change.epoch > epoch).sort((a, b) => a.epoch - b.epoch);
  }

  stop(): void {
    clearInterval(this.ticker);
  }

  private async poll(member: MemberUnderTest): Promise<void> {
    if (this.polling.has(member)) return;
    this.polling.add(member);
    const [askedAtMs, lastPollMs] = [this.clock(), performance.now() - POLL_MS];
    const status = await member.status();
    this.polling.delete(member);
    this.collectFailovers(status?.record);
    if (status?.record) this.onRecord(status.record, lastPollMs);
    if (!status || this.clock() - askedAtMs > SLOW_ANSWER_MS) this.recordRole(member.name, 'no-answer', askedAtMs);
    if (status)
      this.recordRole(
        member.name,
        status.role === 'primary' && !status.writable ? 'fenced' : status.role,
        this.clock(),
      );
  }

  private recordRole(member: string, role: SeenRole, fromMs: number): void {
    const changes = this.changes.get(member) ?? [];
    this.changes.set(member, changes);
    if (changes.at(-1)?.role !== role) changes.push({ role, fromMs: changes.length > 0 ? fromMs : 0 });
  }
}
