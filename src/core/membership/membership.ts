import type { Presence } from '../io.ts';
import { NameCheck } from './name-check.ts';
import {
  compareStamps,
  confirmationsOf,
  entryOf,
  memberOf,
  sameAgent,
  stampOf,
  votersOf,
  type GroupRecord,
  type MemberEntry,
} from '../model/record.ts';
import { parked, type Situation, type Stance } from '../state/member-state.ts';
import { forked, founded } from '../model/transitions.ts';
import type { Turn } from '../state/step.ts';

function sameAddress(a: MemberEntry, b: MemberEntry): boolean {
  return sameAgent(a, b) && a.redisPort === b.redisPort && a.sentinelPort === b.sentinelPort;
}

/**
 * A member's own entry in the record: founding, joining, moving and leaving.
 *
 * A member is the agent at the address that the record lists under its name. Any other agent is an outsider: it
 * stays parked, tells nobody anything, and writes only to get the name.
 */
export class Membership {
  private survey: 'due' | 'pending' | 'empty' = 'due';
  private readonly entry: MemberEntry;
  private readonly nameCheck: NameCheck;
  /** The record has listed this agent, and no other under its name since. */
  private holdsName = false;
  /** This agent has asked the store to list it. */
  private hasApplied = false;
  /** When this agent took the name from an address at which the primary of that epoch may still run. */
  private takeover: { readonly epoch: number | undefined; readonly atMs: number } | null = null;

  constructor(private readonly self: Situation) {
    this.entry = { name: self.options.name, ...self.options.address };
    this.nameCheck = new NameCheck(self);
  }

  onSurveyed(records: readonly GroupRecord[]): void {
    this.survey = 'empty';
    const [newest] = records.toSorted((a, b) => compareStamps(stampOf(b), stampOf(a)));
    if (newest) this.self.ledger.offer(newest, null);
  }

  onInquired(round: number, name: string, presence: Presence): void {
    this.nameCheck.onAnswer(round, name, presence);
  }

  found(turn: Turn): void {
    const { ledger, options, stopping } = this.self;
    if (!ledger.vacant || stopping || this.survey === 'pending') return;
    if (this.survey === 'due') {
      this.survey = 'pending';
      return turn.act({ kind: 'survey' });
    }
    this.survey = 'due';
    const record = { ...founded(options.incarnation, this.entry, options.failureTimeoutMs), home: options.home };
    ledger.found(
      turn,
      options.standby ? { ...record, standby: true } : record,
      'founding the group: neither the store nor any peer has a record of it',
    );
  }

  /** Gives the stance of an outsider, or null for a member. `sinceMs`: when this member's part last changed. */
  upkeep(turn: Turn, record: GroupRecord, sinceMs: number): Stance | null {
    const { options, stopping } = this.self;
    if (options.home && record.home && record.home !== options.home) return this.fork(turn, record);
    const listed = memberOf(record, options.name);
    if (stopping && this.holdsName && !listed) return null;
    const isHere = listed !== undefined && sameAgent(listed, this.entry);
    if (!(listed && (this.runsRecordedRedis(record) || (isHere && this.mayHoldName(turn, record))))) {
      return this.stayOutside(turn, record, listed);
    }
    if (!this.holdsName) this.takeName(turn, record);
    if (!stopping || !isHere) this.keepEntry(turn, record, listed);
    else this.leave(turn, record, listed, sinceMs);
    return this.outwaitsOldPrimary(turn, record)
      ? parked('waiting until an earlier primary of this name has no lease')
      : null;
  }

  /** No copy of a disk has the run id of a running Redis. */
  private runsRecordedRedis(record: GroupRecord): boolean {
    const { options, redis } = this.self;
    const recorded = record.primary?.name === options.name ? record.primary : entryOf(record, options.name);
    return recorded !== undefined && recorded.runId === redis.view?.runId;
  }

  private mayHoldName(turn: Turn, record: GroupRecord): boolean {
    const isFounder = record.groupId === this.self.options.incarnation;
    return this.holdsName || this.hasApplied || isFounder || this.nameCheck.advance(turn, record);
  }

  private takeName(turn: Turn, record: GroupRecord): void {
    this.holdsName = true;
    this.nameCheck.reset();
    if (!this.takeover || this.runsRecordedRedis(record)) return;
    // The agent that had the name may have made a promise, or received one, until now.
    this.takeover = { epoch: record.primary?.epoch, atMs: turn.nowMs };
    this.self.promisedAtMs = turn.nowMs;
  }

  /** To resign in the primary's name is to say that it has stopped, which is sure only once its lease has run out. */
  private outwaitsOldPrimary(turn: Turn, record: GroupRecord): boolean {
    const { options, timing } = this.self;
    const { primary, election, alone } = record;
    if (primary?.name !== options.name || primary.epoch !== this.takeover?.epoch) return false;
    if (alone || election?.exclusive) return false;
    return !turn.passed(this.takeover.atMs + (votersOf(record).length > 0 ? timing.timeoutMs : timing.slowLeaseMs));
  }

  private stayOutside(turn: Turn, record: GroupRecord, listed: MemberEntry | undefined): Stance {
    const { options, ledger, redis, timing, stopping, startedAtMs } = this.self;
    if (this.holdsName && listed && !record.restored) this.nameCheck.onLost(turn.nowMs);
    this.holdsName = false;
    const isHere = listed !== undefined && sameAgent(listed, this.entry);
    if (!isHere && !ledger.confirmed) return this.self.awaitRecord(turn);
    if (!isHere && !stopping && this.nameCheck.advance(turn, record)) {
      if (ledger.canWrite) {
        this.hasApplied = true;
        this.takeover = listed ? { epoch: undefined, atMs: turn.nowMs } : null;
      }
      this.propose(turn, record, listed);
    }
    const { trouble } = this.nameCheck;
    if (trouble) {
      turn.troubles.push(trouble);
      return parked(
        trouble.code === 'name-in-use' ? `another agent is ${options.name}` : 'the group refuses its secret',
      );
    }
    const reason = listed ? `making sure that no other agent is ${options.name}` : 'joining the group';
    // A Redis that has yet to answer may turn out to be the recorded one.
    const mayBeMember = isHere || (!redis.view && !redis.down && !turn.passed(startedAtMs + timing.timeoutMs));
    return listed && mayBeMember ? { desired: null, reason } : parked(reason);
  }

  private keepEntry(turn: Turn, record: GroupRecord, listed: MemberEntry): void {
    if (!sameAddress(listed, this.entry) || listed.wantedBy !== undefined) this.propose(turn, record, listed);
  }

  private propose(turn: Turn, record: GroupRecord, listed: MemberEntry | undefined): void {
    const { name, host } = this.entry;
    const others = record.members.filter((member) => member !== listed);
    const members = [...others, this.entry].sort((a, b) => (a.name < b.name ? -1 : 1));
    const moving =
      listed && sameAddress(listed, this.entry) ? `telling another agent that ${name} is in use` : `moving to ${host}`;
    this.self.ledger.propose(turn, { ...record, members }, listed ? moving : `joining the group at ${host}`);
  }

  private fork(turn: Turn, record: GroupRecord): Stance {
    const { options, ledger } = this.self;
    const reason = `the record is a copy of the one in the namespace ${record.home}`;
    const next = { ...forked(record, options.incarnation), home: options.home };
    if (!this.self.stopping) ledger.propose(turn, next, `forking the group: ${reason}`);
    this.holdsName = false;
    return parked(reason);
  }

  private leave(turn: Turn, record: GroupRecord, listed: MemberEntry, sinceMs: number): void {
    const { name } = listed;
    const isNeeded = record.state !== 'serving' || record.primary.name === name || entryOf(record, name) !== undefined;
    if (isNeeded || this.lingers(turn, sinceMs)) return this.keepEntry(turn, record, listed);
    const left = { ...record, members: record.members.filter((member) => member !== listed) };
    if (!this.weakensWait(turn, record, left)) this.self.ledger.propose(turn, left, 'leaving the group');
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
