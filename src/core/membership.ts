import {
  compareStamps,
  confirmationsOf,
  entryOf,
  memberOf,
  stampOf,
  type GroupRecord,
  type MemberEntry,
} from './record.ts';
import type { Situation } from './situation.ts';
import { founded } from './transitions.ts';
import type { Turn } from './turn.ts';

function sameAddress(a: MemberEntry, b: MemberEntry): boolean {
  return (
    a.host === b.host && a.redisPort === b.redisPort && a.httpPort === b.httpPort && a.sentinelPort === b.sentinelPort
  );
}

/** A member's own entry in the record: founding, joining, moving and leaving. */
export class Membership {
  private survey: 'due' | 'pending' | 'empty' = 'due';
  private readonly entry: MemberEntry;
  /** Another agent has put its address under this member's name since this one did. */
  private rival: { readonly entry: MemberEntry; readonly seenAtMs: number } | null = null;
  private listed = false;

  constructor(private readonly self: Situation) {
    this.entry = { name: self.options.name, ...self.options.address };
  }

  onSurveyed(records: readonly GroupRecord[]): void {
    this.survey = 'empty';
    const [newest] = records.toSorted((a, b) => compareStamps(stampOf(b), stampOf(a)));
    if (newest) this.self.ledger.offer(newest, null);
  }

  found(turn: Turn): void {
    const { ledger, options, stopping } = this.self;
    if (!ledger.vacant || stopping || this.survey === 'pending') return;
    if (this.survey === 'due') {
      this.survey = 'pending';
      return turn.act({ kind: 'survey' });
    }
    this.survey = 'due';
    const record = founded(options.incarnation, this.entry, options.failureTimeoutMs);
    ledger.found(
      turn,
      options.standby ? { ...record, standby: true } : record,
      'founding the group: neither the store nor any peer has a record of it',
    );
  }

  /** `sinceMs`: when this member's part last changed. */
  upkeep(turn: Turn, record: GroupRecord, sinceMs: number): void {
    const { ledger, stopping, timing } = this.self;
    const { name, host } = this.entry;
    const listed = memberOf(record, name);
    if (stopping) {
      if (!listed || record.state !== 'serving' || record.primary.name === name || entryOf(record, name)) return;
      if (this.lingers(turn, sinceMs)) return;
      const left = { ...record, members: record.members.filter((member) => member !== listed) };
      if (!this.weakensWait(turn, record, left)) ledger.propose(turn, left, 'leaving the group');
      return;
    }
    const right = listed !== undefined && sameAddress(listed, this.entry);
    if (listed && !right && this.listed && !record.restored) this.rival = { entry: listed, seenAtMs: turn.nowMs };
    this.listed = right && ledger.confirmed;
    if (this.rival && !turn.passed(this.rival.seenAtMs + 10 * timing.timeoutMs)) {
      const reason = `Another agent, at ${this.rival.entry.host}:${this.rival.entry.httpPort}, also calls itself ${name}.`;
      turn.trouble(
        'name-in-use',
        reason,
        'Stop one of the two, and give it an AUTOPILOT_NAME and a data directory of its own.',
      );
      if (!turn.passed(this.rival.seenAtMs + 5 * timing.timeoutMs)) return;
    }
    if (right) return;
    const others = record.members.filter((member) => member !== listed);
    const members = [...others, this.entry].sort((a, b) => (a.name < b.name ? -1 : 1));
    ledger.propose(turn, { ...record, members }, listed ? `moving to ${host}` : `joining the group at ${host}`);
  }

  /** Clients' addresses begin to move with the stop, and again with each new primary. */
  private lingers(turn: Turn, sinceMs: number): boolean {
    const { stoppingSinceMs, lingerMs } = this.self;
    const endsAtMs = Math.max(stoppingSinceMs ?? 0, sinceMs) + lingerMs;
    return lingerMs > 0 && !turn.passed(endsAtMs) && !this.self.isOutOfTime(turn);
  }

  /** Members that are out of touch may be a deposed primary and its replicas, who must stay too few to confirm a write. */
  private weakensWait(turn: Turn, record: GroupRecord, left: GroupRecord): boolean {
    const strays = left.members.filter(
      ({ name }) =>
        name !== record.primary?.name && !entryOf(record, name) && !this.self.peers.current(name, record, turn.nowMs),
    );
    return confirmationsOf(left) < confirmationsOf(record) && strays.length > confirmationsOf(left);
  }
}
