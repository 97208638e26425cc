import { backstopOf, maxLagSecondsOf, meetsBackstop } from './backstop.ts';
import { Handover, type Resignation } from './handover.ts';
import { Lease } from './lease.ts';
import { entryOf, votersOf, type Cause, type GroupRecord, type ServingRecord } from '../model/record.ts';
import { FENCED, probeUser, type RedisView } from '../model/redis.ts';
import type { Report } from '../model/report.ts';
import { withFlawNoted } from '../recovery/full-sync.ts';
import { Roster, type Amendment } from './roster.ts';
import { FORCE, parked, type Situation, type Stance } from '../state/member-state.ts';
import { SourceLink, cutOver, withStandbyEnded } from './standby-link.ts';
import { answered, opened, renewed } from '../model/transitions.ts';
import type { Turn } from '../state/step.ts';

/** The part of the member that the record names primary, for one epoch. */
export class Leader {
  readonly kind = 'leader';
  leaseEndsAtMs = -Infinity;

  private readonly lease = new Lease();
  private readonly roster: Roster;
  private readonly handover: Handover;
  private readonly sourceLink: SourceLink;
  private readonly probeUser: string;
  /** Redis may be promoted: this agent won the election, or found Redis primary. An earlier one may have resigned. */
  private entitled: boolean;
  /** Until when a Redis that was found taking writes is left to it, while the first promises come in. */
  private graceEndsAtMs = -Infinity;
  private unleasedSinceMs = Infinity;
  private unfenced = false;
  private resignation: Resignation | null = null;

  constructor(
    private readonly self: Situation,
    record: ServingRecord,
    private readonly sinceMs: number,
  ) {
    this.roster = new Roster(self, this.lease);
    this.handover = new Handover(self, sinceMs);
    this.sourceLink = new SourceLink(self, sinceMs, this.inherits(record));
    this.probeUser = probeUser(record.primary);
    this.entitled = !this.inherits(record);
  }

  get resigning(): boolean {
    return this.resignation !== null;
  }

  onReport(report: Report): void {
    if (report.promise?.incarnation !== this.self.options.incarnation) return;
    if (report.promise.sentAtMs >= this.sinceMs) this.lease.onPromise(report.name, report.promise.sentAtMs);
  }

  /** Works out the lease's end from the promises so far. */
  reckonLease(record: GroupRecord): void {
    const { ledger, timing } = this.self;
    const endsAtMs = this.lease.endsAtMs(record, ledger, timing, this.inherits(record));
    this.leaseEndsAtMs = this.unfenced ? Math.max(endsAtMs, this.graceEndsAtMs) : endsAtMs;
  }

  decide(turn: Turn, record: ServingRecord): Stance {
    const { redis, timing } = this.self;
    const { view } = redis;
    this.resignation ??=
      this.failure(turn, record, view) ?? (record.standby ? this.sourceLink.resignation(record) : null);
    // Like an agent that has died, this one leaves Redis serving, and the others ask Redis itself.
    if (!this.resignation && redis.lockedOut && redis.silentFor(turn, timing.overdueMs)) {
      this.entitled = false;
      return { desired: null, reason: 'Redis turns the agent away, and is left as it is' };
    }
    if (!this.resignation && view) {
      const stance = this.serve(turn, record, view);
      if (!this.resignation) return stance;
    }
    if (!this.resignation) return { desired: null, reason: 'waiting for Redis to answer' };
    this.leaseEndsAtMs = -Infinity;
    return this.resign(turn, record, this.resignation);
  }

  /** This agent has not yet written the record, so a write by an earlier one may be unseen or still on its way. */
  private inherits(record: GroupRecord): boolean {
    return record.renewal.by !== this.self.options.incarnation;
  }

  private failure(turn: Turn, record: ServingRecord, view: RedisView | null): Resignation | null {
    const { redis, options, data, timing } = this.self;
    const because = (cause: Cause, what: string): Resignation => {
      return { cause, reason: `the Redis of ${options.name} ${what}`, target: null, paused: null };
    };
    if (redis.down !== null) return because('crash', `is down (${redis.down})`);
    if (view && view.runId !== record.primary.runId) return because('crash', 'has restarted');
    const mayBeDemoted = view?.role === 'replica' && !record.standby;
    if (record.paused) return mayBeDemoted && this.self.stopping ? because('stop', 'is stopping') : null;
    if (mayBeDemoted && !this.entitled) return because('crash', 'was found demoted');
    const resynced = data.reached.epoch === record.epoch && data.dataState.position.epoch !== record.epoch;
    if (mayBeDemoted && resynced) return because('crash', 'was made to load other data');
    // A script gets stopped at the busy timeout, which spares the failover.
    const patienceMs = options.busyTimeoutMs + (redis.failure === 'busy' ? timing.overdueMs : 0);
    if (redis.lockedOut || !redis.silentFor(turn, patienceMs)) return null;
    const symptom = redis.failure === 'busy' ? 'has run a script' : 'has not answered';
    return because('unresponsive', `${symptom} for ${options.busyTimeoutMs} ms`);
  }

  private serve(turn: Turn, record: ServingRecord, view: RedisView): Stance {
    const { redis, data, ledger, timing } = this.self;
    // The state file's record may be elections old, and Redis the primary of a later epoch.
    if (!ledger.confirmed && data.lineageOf(view.replId)?.epoch !== record.epoch) return this.self.awaitRecord(turn);
    if (!this.entitled && view.role === 'primary') {
      this.entitled = true;
      this.unfenced = view.minReplicas < FENCED;
      this.graceEndsAtMs = turn.nowMs + timing.leaseMs;
    }
    const demotedByHand = view.role === 'replica' && (!this.entitled || data.reached.epoch === record.epoch);
    if (record.paused && demotedByHand && !record.standby)
      return { desired: null, reason: 'paused, so a change made by hand stays' };
    const source = record.standby ? this.sourceLink.follow(turn, record, view) : undefined;
    if (source && 'desired' in source) return source;
    if (!source) data.expect(record.primary, null);
    const lineage = source || view.role === 'primary' ? data.lineageOf(view.replId) : undefined;
    const promoted = lineage?.epoch === record.epoch;
    if (promoted) this.amendRecord(turn, record, view);

    // After the proposals above, as one that is on its way already limits the lease.
    const leased = this.holdsLease(turn, record);
    const fence = promoted ? this.fenceReason(turn, record, leased) : 'it is being promoted';
    const lostLease = this.unfenced && !leased;
    this.unfenced = fence === null;
    const admitted: string[] = [];
    const users = [this.probeUser];
    for (const entry of record.roster) {
      const { user, cut } = this.roster.notesOn(record, entry, turn.nowMs);
      // A learner that is loading cannot seal, so a primary that may be deposed must not let it confirm a write.
      if (cut !== null || (entry.standing === 'learner' && this.unleasedSinceMs < Infinity)) continue;
      if (this.inherits(record) && !view.users.includes(user)) continue;
      users.push(user);
      if (view.users.includes(user)) admitted.push(entry.name);
    }
    const desired = {
      kind: 'primary',
      groupId: record.groupId,
      users,
      minReplicas: fence === null ? backstopOf(turn, this.self, record, view) : FENCED,
      maxLagSeconds: maxLagSecondsOf(timing),
      pauseMs: this.handover.pauseMs,
      trial: this.handover.isTrial,
      source,
    } as const;
    const serving = `primary of epoch ${record.epoch}, with ${users.length - 1} on the roster and a backstop of ${desired.minReplicas}`;
    const reason = fence
      ? `primary of epoch ${record.epoch}, fenced: ${fence}`
      : (this.handover.pauseReason ?? serving);
    if (lostLease) {
      redis.steer(turn, desired, reason, true);
      turn.act({ kind: 'disconnectClients', reason: 'disconnecting clients, so that they look for another primary' });
    }
    if (!lineage || !promoted) return { desired, reason };
    this.checkMinReplicas(turn, view);
    const writable = this.unfenced && meetsBackstop(view, timing);
    const awaits = this.handover.awaits ?? this.roster.awaits;
    // The pause is announced in the same report as the offset that the target must reach.
    const handingOver = this.handover.awaits !== null && this.handover.pauseMs > 0;
    const { fullSyncs } = view;
    const heartbeat = { sentAtMs: turn.nowMs, leased, writable, handingOver, lineage, admitted, awaits, fullSyncs };
    return { desired, reason, heartbeat };
  }

  private checkMinReplicas(turn: Turn, view: RedisView): void {
    const { name, minReplicas } = this.self.options;
    if (!this.unfenced || view.replicas.length >= minReplicas) return;
    if (!turn.passed(this.sinceMs + 2 * this.self.timing.timeoutMs)) return;
    const reason = `${name} takes no writes: it has ${view.replicas.length} of the ${minReplicas} replicas that minReplicas asks for.`;
    turn.trouble('no-voter', reason, 'Bring the other members back, or lower minReplicas.');
  }

  private holdsLease(turn: Turn, record: ServingRecord): boolean {
    const { timing } = this.self;
    this.reckonLease(record);
    const leased = !turn.passed(this.leaseEndsAtMs);
    if (leased) {
      this.self.signAtMs = turn.nowMs;
      this.unleasedSinceMs = Infinity;
    } else if (turn.passed(this.sinceMs + timing.leaseMs)) {
      this.unleasedSinceMs = Math.min(this.unleasedSinceMs, turn.nowMs);
    }
    return leased;
  }

  private fenceReason(turn: Turn, record: ServingRecord, leased: boolean): string | null {
    const { options, ledger } = this.self;
    const hasVoters = votersOf(record).length > 0;
    if (!leased) {
      const why = hasVoters ? 'too few voters answer' : 'it has no voter and cannot renew the record';
      if (this.unleasedSinceMs < Infinity) {
        const remedy = `Restore its way to the other members or the store. If they are gone for good: ${FORCE} ${options.name}`;
        turn.trouble('no-lease', `${options.name} takes no writes: ${why}.`, remedy);
      }
      return this.unleasedSinceMs < Infinity ? why : 'it waits for its lease';
    }
    if (record.standby) return 'the group is a standby';
    if (this.handover.isDraining) return 'it is stopping, and feeds its replicas until one has all of its writes';
    if (this.inherits(record) && !this.unfenced) return 'it has yet to write the record';
    const forced = record.history.at(-1)?.cause === 'forced';
    if (options.priority === 0 && !this.unfenced && !forced) {
      if (turn.passed(this.sinceMs + 2 * this.self.timing.timeoutMs)) {
        const reason = `${options.name} has the data but priority 0, and no other member has caught up with it.`;
        turn.trouble('no-candidate', reason, `Start a member with a priority above 0, or: ${FORCE} ${options.name}`);
      }
      return 'it has priority 0, and only passes its data on';
    }
    if (options.strict && (!hasVoters || votersOf(ledger.unsettled?.record ?? record).length === 0)) {
      const remedy = 'Start another member, or turn strict mode off.';
      turn.trouble('no-voter', `${options.name} takes no writes: it is in strict mode and has no voter.`, remedy);
      return 'strict mode needs a voter';
    }
    return null;
  }

  private amendRecord(turn: Turn, record: ServingRecord, view: RedisView): void {
    const { ledger, peers, options, request } = this.self;
    const leased = turn.nowMs < this.leaseEndsAtMs;
    const mine = request?.to === options.name ? request.kind : null;
    if (mine === 'switchover' || (mine === 'failover' && leased && (this.unfenced || options.priority > 0))) {
      const reason = `${options.name} is primary already`;
      return ledger.propose(turn, answered(record, true, reason), reason);
    }
    const staying = { target: options.name, paused: null };
    if (mine === 'failover') this.resignation = { cause: 'forced', reason: 'a failover was forced', ...staying };
    else if (mine === 'restore') this.resignation = { cause: 'restore', reason: 'a restore was asked for', ...staying };
    else
      this.resignation =
        (record.standby && cutOver(turn, this.self, record, view)) ||
        this.self.portChecks.checkOwnPort(turn, record, view, this.sinceMs) ||
        this.handover.advance(turn, record);
    if (this.resignation || !ledger.canWrite) return;
    // A restored record may be out of date, and only a lease or most of the group can show that it is not.
    const proven = turn.nowMs < this.lease.endsAtMs(record, ledger, this.self.timing, this.inherits(record));
    if (record.restored && !proven && peers.inTouch(record, turn.nowMs) * 2 <= record.members.length) return;
    this.roster.forgetAllBut(record);
    const amendment = this.upkeep(turn, record) ?? this.roster.review(turn, record, view, this.unleasedSinceMs);
    if (amendment) ledger.propose(turn, renewed(amendment.record, options.incarnation), amendment.reason);
  }

  private upkeep(turn: Turn, record: ServingRecord): Amendment | null {
    const { ledger, peers, options, timing } = this.self;
    if (record.restored) return { record: { ...record, restored: false }, reason: 'confirming the restored record' };
    if (this.inherits(record)) return { record, reason: 'taking the record over from the previous agent' };
    const { home } = options;
    if (home && !record.home) return { record: { ...record, home }, reason: `noting that the group lives in ${home}` };
    const alone = record.members.length === 1;
    if (alone !== record.alone) {
      return { record: { ...record, alone }, reason: alone ? 'no other member is left' : 'another member has joined' };
    }
    for (const member of record.members) {
      if (member.name === options.name || entryOf(record, member.name)) continue;
      if (!turn.passed(peers.silentSinceMs(member.name, turn.nowMs) + options.forgetAfterMs)) continue;
      const members = record.members.filter((other) => other !== member);
      return { record: { ...record, members }, reason: `forgetting ${member.name}, which has long been silent` };
    }
    const renews = !alone && votersOf(record).length === 0 && turn.passed(ledger.renewedAtMs + timing.timeoutMs);
    return renews ? { record, reason: 'renewing the slow lease' } : null;
  }

  private resign(turn: Turn, record: ServingRecord, resignation: Resignation): Stance {
    const { redis, data, ledger, options } = this.self;
    const { cause, reason, target, paused } = resignation;
    const stance = parked(`resigning: ${reason}`);
    const intact = redis.view?.runId === record.primary.runId;
    if (intact && !redis.parked && !redis.silentFor(turn, options.busyTimeoutMs)) return stance;
    const planned = cause !== 'crash' && cause !== 'unresponsive';
    if (record.paused && !planned && !this.self.request) return stance;

    const isWhole = data.dataState.kind === 'proven' && data.dataState.position.epoch === record.epoch;
    const final = intact && redis.parked && isWhole && cause !== 'unreachable';
    // Redis may have pinged its replicas since the pause began, but it has taken no write.
    const lastWrite = paused && turn.nowMs < paused.untilMs ? paused.position : data.dataState.position;
    const election = { cause, reason, target, final, exclusive: true };
    const basis = cause === 'promote' && intact ? withStandbyEnded(record, this.self) : record;
    const next = opened({ ...withFlawNoted(basis, this.self), floor: final ? lastWrite : record.floor }, election);
    ledger.propose(turn, renewed(next, options.incarnation), `opening election ${next.epoch}: ${reason}`);
    return stance;
  }
}
