import type { MemberStatus } from '../../core/model/status.ts';
import type { Member } from './arena.ts';
import type { RoleSpan, Round, SeenRole } from './report.ts';

const POLL_MS = 200;
/** A frozen agent is shown as such from the moment that it was asked, if it takes longer than this. */
const PATIENCE_MS = 1_000;

/** Asks each agent how it stands, for the timeline, and collects the failovers that they report. */
export class Lookout {
  private readonly changes = new Map<string, { readonly role: SeenRole; readonly fromMs: number }[]>();
  private readonly failovers = new Map<number, Round['failovers'][number]>();
  private readonly asking = new Set<Member>();
  private readonly ticker: NodeJS.Timeout;

  constructor(
    members: readonly Member[],
    private readonly clock: () => number,
  ) {
    this.ticker = setInterval(() => members.forEach((member) => void this.ask(member)), POLL_MS);
  }

  get roles(): RoleSpan[] {
    return [...this.changes].flatMap(([member, changes]) =>
      changes.map((change, at) => ({ member, ...change, toMs: changes[at + 1]?.fromMs ?? this.clock() })),
    );
  }

  learn(record: MemberStatus['record'] | undefined): void {
    for (const { epoch, from, to, cause, lossy } of record?.history ?? []) {
      this.failovers.set(epoch, { epoch, from, to, cause, lossy });
    }
  }

  failoversAfter(epoch: number): Round['failovers'] {
    return [...this.failovers.values()].filter((change) => change.epoch > epoch).sort((a, b) => a.epoch - b.epoch);
  }

  stop(): void {
    clearInterval(this.ticker);
  }

  private async ask(member: Member): Promise<void> {
    if (this.asking.has(member)) return;
    this.asking.add(member);
    const askedAtMs = this.clock();
    const status = await member.status();
    this.asking.delete(member);
    this.learn(status?.record);
    if (!status || this.clock() - askedAtMs > PATIENCE_MS) this.note(member.name, 'no-answer', askedAtMs);
    if (status)
      this.note(member.name, status.role === 'primary' && !status.writable ? 'fenced' : status.role, this.clock());
  }

  private note(member: string, role: SeenRole, fromMs: number): void {
    const changes = this.changes.get(member) ?? [];
    this.changes.set(member, changes);
    if (changes.at(-1)?.role !== role) changes.push({ role, fromMs: changes.length > 0 ? fromMs : 0 });
  }
}
