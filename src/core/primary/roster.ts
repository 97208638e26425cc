import type { Lease } from './lease.ts';
import { hasReached, type Position } from '../model/position.ts';
import { entryOf, memberOf, quorumOf, votersOf, type RosterEntry, type ServingRecord } from '../model/record.ts';
import { replicationUser, sameEndpoint, type RedisView } from '../model/redis.ts';
import type { Report } from '../model/report.ts';
import type { Situation } from '../state/member-state.ts';
import type { Turn } from '../state/step.ts';

/** The primary's notes on one roster entry. */
interface Notes {
  readonly user: string;
  readonly sinceMs: number;
  linkedAtMs: number;
  /** Why its user is deleted, on its way off the roster. */
  cut: string | null;
  /** The primary's offset that the voters must reach before this entry may join them, or leave the roster. */
  mark: number | null;
}

export interface Amendment {
  readonly record: ServingRecord;
  readonly reason: string;
}

/**
 * The primary's care of the roster: learner, voter, learner again, cut, gone.
 *
 * It keeps one thing true: a confirmed write is below the floor, or on q entries of the roster. Admitting a learner
 * and demoting a voter cannot break that. Removing an entry takes its copy away, and promoting one may raise q, so
 * both raise the floor.
 */
export class Roster {
  private readonly notes = new Map<string, Notes>();

  constructor(
    private readonly self: Situation,
    private readonly lease: Lease,
  ) {}

  /** The offset that a change waits for. */
  get awaits(): number | null {
    let awaits: number | null = null;
    for (const { mark } of this.notes.values()) if (mark !== null) awaits = Math.max(awaits ?? 0, mark);
    return awaits;
  }

  notesOn(record: ServingRecord, entry: RosterEntry, nowMs: number): Notes {
    let notes = this.notes.get(entry.runId);
    if (!notes) {
      const user = replicationUser(record.primary, entry);
      notes = { user, sinceMs: nowMs, linkedAtMs: nowMs, cut: null, mark: null };
      this.notes.set(entry.runId, notes);
    }
    return notes;
  }

  forgetAllBut(record: ServingRecord): void {
    for (const runId of this.notes.keys()) {
      if (!record.roster.some((entry) => entry.runId === runId)) this.notes.delete(runId);
    }
  }

  /** The next change to the roster, if any. `unleasedSinceMs` is when the primary fenced for want of promises. */
  review(turn: Turn, record: ServingRecord, view: RedisView, unleasedSinceMs: number): Amendment | null {
    return (
      this.demotion(turn, record, unleasedSinceMs) ??
      this.admission(turn, record) ??
      this.learnersProgress(turn, record, view)
    );
  }

  private demotion(turn: Turn, record: ServingRecord, unleasedSinceMs: number): Amendment | null {
    const { timeoutMs, overdueMs } = this.self.timing;
    const voters = votersOf(record);
    const answering = voters.filter((voter) => !this.isSilent(turn, record, voter, overdueMs)).length;
    // Voters that are cut off together may be the better half, so they get the time to elect. A single voter does
    // not: the primary has more data, and goes on before its lease ends.
    const mayDropSilent = answering >= quorumOf(record) || turn.passed(unleasedSinceMs + 2 * timeoutMs);
    for (const voter of voters) {
      const notes = this.notesOn(record, voter, turn.nowMs);
      const report = this.self.peers.current(voter.name, record, turn.nowMs);
      notes.mark = null;
      if (!report || report.redis?.linked) notes.linkedAtMs = turn.nowMs;
      const silent =
        voters.length === 1 ? answering === 0 : mayDropSilent && this.isSilent(turn, record, voter, timeoutMs);
      const why =
        this.departure(record, voter, report) ??
        (report?.redis?.diverged ? 'its data has diverged' : null) ??
        (silent ? 'it does not answer' : null) ??
        (turn.passed(notes.linkedAtMs + 2 * timeoutMs) ? 'it is not replicating' : null);
      if (why) return amend(record, { ...voter, standing: 'learner' }, `${voter.name} is no longer a voter: ${why}`);
    }
    return null;
  }

  private admission(turn: Turn, record: ServingRecord): Amendment | null {
    for (const { name } of record.members) {
      if (name === record.primary.name || entryOf(record, name)) continue;
      const report = this.self.peers.current(name, record, turn.nowMs);
      const redis = report?.redis;
      if (!redis || report.stopping || redis.loading || redis.dataState.kind === 'foreign') continue;
      if (turn.nowMs - this.lease.promisedAtMs(name) >= this.self.timing.overdueMs) continue;
      const roster = [...record.roster, { name, runId: redis.runId, standing: 'learner' } as const];
      return { record: { ...record, roster }, reason: `admitting ${name} as a learner` };
    }
    return null;
  }

  private learnersProgress(turn: Turn, record: ServingRecord, view: RedisView): Amendment | null {
    for (const entry of record.roster) {
      if (entry.standing === 'voter') continue;
      const notes = this.notesOn(record, entry, turn.nowMs);
      const report = this.self.peers.current(entry.name, record, turn.nowMs);
      if (notes.cut === null) {
        notes.cut =
          this.departure(record, entry, report) ??
          (this.isLost(turn, record, entry, view) ? 'it does not answer' : null);
        if (notes.cut !== null) notes.mark = null;
      }
      const answering = turn.nowMs - this.lease.promisedAtMs(entry.name) < this.self.timing.overdueMs;
      // A removal's mark counts only once the entry can acknowledge nothing more.
      const due = notes.cut ? this.self.redis.settled?.users.includes(notes.user) === false : report?.redis?.linked;
      if (!notes.cut && !(due && answering)) notes.mark = null;
      else if (due) notes.mark ??= view.offset;
      if (notes.mark === null) continue;

      const mark = { epoch: record.epoch, offset: notes.mark };
      const keepers = notes.cut ? votersOf(record) : [...votersOf(record), entry];
      if (!keepers.every((keeper) => this.hasArrived(turn, record, keeper, mark))) continue;
      const raised = { ...record, floor: hasReached(record.floor, mark) ? record.floor : mark };
      if (!notes.cut)
        return amend(raised, { ...entry, standing: 'voter' }, `${entry.name} has caught up and is a voter`);
      const roster = record.roster.filter((other) => other !== entry);
      return { record: { ...raised, roster }, reason: `taking ${entry.name} off the roster: ${notes.cut}` };
    }
    return null;
  }

  /** Why a member's own word ends its entry, if it does. A stopping primary with no voter goes on feeding a Redis that may only be busy. */
  private departure(record: ServingRecord, entry: RosterEntry, report: Report | undefined): string | null {
    if (!report) return null;
    if (report.stopping) return 'it is stopping';
    const isLastHope = this.self.stopping && votersOf(record).length === 0;
    if (!report.redis) return isLastHope ? null : 'its Redis is down';
    return report.redis.runId === entry.runId ? null : 'its Redis has restarted';
  }

  private isSilent(turn: Turn, record: ServingRecord, entry: RosterEntry, forMs: number): boolean {
    const sinceMs = Math.max(this.lease.promisedAtMs(entry.name), this.notesOn(record, entry, turn.nowMs).sinceMs);
    return turn.passed(sinceMs + forMs);
  }

  /** A silent learner would hold up an election. One that still replicates stays only if no voter has a copy. */
  private isLost(turn: Turn, record: ServingRecord, entry: RosterEntry, view: RedisView): boolean {
    if (!this.isSilent(turn, record, entry, this.self.timing.timeoutMs)) return false;
    const member = memberOf(record, entry.name);
    const address = member ? { host: member.host, port: member.redisPort } : null;
    const replicates = view.replicas.some((replica) => sameEndpoint(address, replica) && replica.lagSeconds <= 2);
    return !replicates || votersOf(record).length > 0;
  }

  private hasArrived(turn: Turn, record: ServingRecord, entry: RosterEntry, mark: Position): boolean {
    const redis = this.self.peers.current(entry.name, record, turn.nowMs)?.redis;
    return redis?.runId === entry.runId && hasReached(redis.dataState.position, mark);
  }
}

function amend(record: ServingRecord, entry: RosterEntry, reason: string): Amendment {
  return { record: { ...record, roster: record.roster.map((old) => (old.name === entry.name ? entry : old)) }, reason };
}
