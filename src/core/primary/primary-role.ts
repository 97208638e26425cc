import { isInherited, type GroupRecord, type ServingRecord } from '../model/record.ts';
import { FENCED, probeUser, type RedisView } from '../model/redis.ts';
import type { Heartbeat, LineageEntry, Report } from '../model/report.ts';
import { RESTORE_REQUESTED } from '../model/role-change.ts';
import { answered, renewed } from '../model/transitions.ts';
import { leaveAsItIs, waitForRecord, type Intent } from '../state/intent.ts';
import type { MemberState, Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { backstopOf, meetsBackstop, reportTooFewReplicas } from './backstop.ts';
import { checkOwnPort } from './blocked-port.ts';
import { CutOverHold } from './cut-over-hold.ts';
import { fenceOf, type Fence } from './fence.ts';
import { Handover } from './handover.ts';
import { Lease } from './lease.ts';
import { redisFailure, resign, type Resignation } from './resignation.ts';
import { Roster } from './roster.ts';
import { routineAmendment } from './routine.ts';
import { StandbyLink } from './standby-link.ts';
import { advancePromotion } from './standby-promotion.ts';

const BEING_PROMOTED: Fence = { reason: 'it is being promoted' };

function describeServing(replicas: number, needed: number): string {
  const condition = needed > 0 ? ` while at least ${needed} ${needed === 1 ? 'is' : 'are'} attached` : '';
  return `primary with ${replicas} ${replicas === 1 ? 'replica' : 'replicas'}, taking writes${condition}`;
}

/**
 * What the member that the record names as primary does, for one epoch. It promotes Redis, sends heartbeats, takes
 * writes while it holds a lease, keeps the roster, and resigns when its Redis fails or it hands over.
 */
export class PrimaryRole {
  readonly kind = 'primary';

  private readonly lease: Lease;
  private readonly roster: Roster;
  private readonly handover: Handover;
  private readonly cutOverHold: CutOverHold;
  private readonly standbyLink: StandbyLink;
  /** An earlier agent won this epoch's election. */
  private readonly wasInherited: boolean;
  /** False if an earlier agent may have parked Redis in order to resign. To promote Redis would undo that. */
  private mayPromote: boolean;
  /** As decided in the last step. */
  private isUnfenced = false;
  private resignation: Resignation | null = null;

  constructor(
    /** Between them, the rules in this folder need every part. */
    private readonly state: Needs<keyof MemberState>,
    record: ServingRecord,
    private readonly sinceMs: number,
  ) {
    this.wasInherited = isInherited(record, state.options.incarnation);
    this.lease = new Lease(state, sinceMs);
    this.roster = new Roster(state, this.lease);
    this.handover = new Handover(state, sinceMs);
    this.cutOverHold = new CutOverHold(state);
    this.standbyLink = new StandbyLink(state, sinceMs, this.wasInherited);
    this.mayPromote = !this.wasInherited;
  }

  get isResigning(): boolean {
    return this.resignation !== null;
  }

  get isHandingOver(): boolean {
    return this.handover.holdsProxies || this.cutOverHold.isOn;
  }

  get leaseEndsAtMs(): number {
    return this.lease.endsAtMs;
  }

  onReport(report: Report): void {
    this.lease.onReport(report);
  }

  /** Counts the promises that have come in since the last step, without a step of its own. */
  recomputeLease(record: GroupRecord): void {
    this.lease.recompute(record, this.isUnfenced);
  }

  decide(step: Step, record: ServingRecord): Intent {
    const { redis, timing } = this.state;
    if (this.wasInherited) this.accountForParkedRedis(record);
    this.resignation ??=
      redisFailure(step, this.state, record, this.mayPromote) ?? this.standbyLink.divergenceResignation(record);

    // A Redis that locks its agent out may still serve clients. The replicas ask it directly, as when an agent has died.
    if (!this.resignation && redis.isLockedOut && redis.isSilentFor(step, timing.overdueMs)) {
      this.mayPromote = false;
      return leaveAsItIs('Redis turns the agent away, and is left as it is');
    }
    const serving = !this.resignation && redis.view ? this.serve(step, record, redis.view) : null;
    // Checked again, because serving may have ended in a resignation.
    if (!this.resignation) return serving ?? leaveAsItIs('waiting for Redis to answer');
    this.lease.giveUp();
    return resign(step, this.state, record, this.resignation);
  }

  private serve(step: Step, record: ServingRecord, view: RedisView): Intent {
    const { data, recordCache } = this.state;
    // The record in the state file may be several elections old, and this Redis the primary of a later epoch.
    if (!recordCache.hasReadStore && data.lineageOf(view.replId)?.epoch !== record.epoch) {
      return waitForRecord(step, this.state);
    }
    if (!this.mayPromote && view.role === 'primary') this.adoptServingRedis(step, view);
    const isDemotedByHand = view.role === 'replica' && (!this.mayPromote || data.furthest.epoch === record.epoch);
    if (record.paused && isDemotedByHand && !record.standby)
      return leaveAsItIs('paused, so a change made by hand stays');

    const source = record.standby ? this.standbyLink.decide(step, record, view) : undefined;
    if (source && 'desired' in source) return source;
    if (!source) data.expectWritesOf(record.primary, null);
    // Redis has been promoted once its replication id is of this epoch.
    const lineage = source || view.role === 'primary' ? data.lineageOf(view.replId) : undefined;
    const isPromoted = lineage?.epoch === record.epoch;
    if (isPromoted) this.leadGroup(step, record, view);

    // The lease is judged after the proposals above, as it must also hold under a record that is on its way.
    const leased = this.lease.update(step, record, this.isUnfenced) === 'held';
    const hasLostLease = this.isUnfenced && !leased;
    const fence = isPromoted ? this.fence(step, record, leased) : BEING_PROMOTED;
    if (fence?.trouble) step.troubles.push(fence.trouble);
    this.isUnfenced = fence === null;

    this.roster.trackEntries(step, record);
    const replicas = this.roster.allowedReplicas(record, view);
    const desired = {
      kind: 'primary',
      groupId: record.groupId,
      users: [probeUser(record.primary), ...replicas.map(({ user }) => user)],
      minReplicas: fence ? FENCED : backstopOf(step, this.state, record, view),
      maxLagSeconds: this.state.timing.maxLagSeconds,
      pauseMs: this.handover.pauseMs,
      trial: this.handover.isTrial,
      source,
    } as const;
    const reason = fence
      ? `primary, but taking no writes: ${fence.reason}`
      : (this.handover.pauseReason ?? describeServing(replicas.length, desired.minReplicas));
    if (hasLostLease) {
      // The fence goes out here and not at the end of the step, so that it reaches Redis before clients reconnect.
      this.state.redis.steer(step, desired, reason, true);
      step.act({ kind: 'disconnectClients', reason: 'disconnecting clients, so that they look for another primary' });
    }
    if (!isPromoted) return { desired, reason };

    if (!fence) reportTooFewReplicas(step, this.state, view, this.sinceMs);
    const admitted = replicas.filter(({ user }) => view.users.includes(user)).map(({ name }) => name);
    return { desired, reason, heartbeat: this.heartbeat(step, view, { leased, lineage, admitted }) };
  }

  /**
   * While the store is silent, an agent parks a primary whose data its state file does not account for. If the store then
   * names that very process, the data that it served is this epoch's.
   */
  private accountForParkedRedis({ primary, standby }: ServingRecord): void {
    const { redis, data, recordCache } = this.state;
    const found = redis.firstView;
    const wasServing = found?.role === 'primary' && found.runId === primary.runId && !standby;
    if (!wasServing || !recordCache.hasReadStore || redis.desired?.kind !== 'parked') return;
    if (data.lineageOf(found.replId)) return;
    data.learnLineage({ replId: found.replId, epoch: primary.epoch, firstOffset: primary.firstOffset });
  }

  /** For an agent that finds Redis already primary. If Redis takes writes, it goes on while the first promises come in. */
  private adoptServingRedis(step: Step, view: RedisView): void {
    this.mayPromote = true;
    this.isUnfenced = view.minReplicas < FENCED;
    this.lease.beginGrace(step);
  }

  private fence(step: Step, record: ServingRecord, leased: boolean): Fence | null {
    return fenceOf(step, this.state, record, {
      lease: leased ? 'held' : this.lease.lostSinceMs < Infinity ? 'lost' : 'awaited',
      wasUnfenced: this.isUnfenced,
      isDraining: this.handover.isDraining,
      sinceMs: this.sinceMs,
    });
  }

  private heartbeat(
    step: Step,
    view: RedisView,
    { leased, lineage, admitted }: { leased: boolean; lineage: LineageEntry; admitted: string[] },
  ): Heartbeat {
    const { awaitedOffset, pauseMs } = this.handover;
    return {
      sentAtMs: step.nowMs,
      leased,
      writable: this.isUnfenced && meetsBackstop(view, this.state.timing),
      // The pause is announced together with the offset that the target must reach, so that it takes one report.
      handingOver: awaitedOffset !== null && pauseMs > 0,
      lineage,
      admitted,
      awaits: awaitedOffset ?? this.roster.awaitedOffset,
      fullSyncs: view.fullSyncs,
    };
  }

  /** Answers requests, resigns if there is a reason to, and otherwise keeps the record up to date. */
  private leadGroup(step: Step, record: ServingRecord, view: RedisView): void {
    const { recordCache, options, requests, fitness } = this.state;
    const request = requests.active?.to === options.name ? requests.active.kind : null;
    const canServe = step.nowMs < this.lease.endsAtMs && (this.isUnfenced || fitness.configuredPriority > 0);
    if (request === 'switchover' || (request === 'failover' && canServe)) {
      const reason = `${options.name} is primary already`;
      return recordCache.propose(step, 'answer', answered(record, true, reason), reason);
    }

    // These two need an election, though this member is meant to win it.
    const toItself = { target: options.name, lastWrite: null };
    if (request === 'failover') this.resignation = { cause: 'forced', reason: 'a failover was forced', ...toItself };
    if (request === 'restore') this.resignation = { cause: 'restore', reason: RESTORE_REQUESTED, ...toItself };
    this.cutOverHold.update(step, record);
    this.resignation ??=
      advancePromotion(step, this.state, record, view) ??
      checkOwnPort(step, this.state, record, view, this.sinceMs) ??
      this.handover.advance(step, record);
    if (!this.resignation && recordCache.canWrite && this.trusts(record, step.nowMs)) this.amend(step, record, view);
  }

  /** A record that was put back may be out of date. Only a lease, or most of the group being in touch, shows that it is not. */
  private trusts(record: ServingRecord, nowMs: number): boolean {
    if (!record.restored || nowMs < this.lease.promisedUntilMs(record)) return true;
    return this.state.peers.countInTouch(record, nowMs) * 2 > record.members.length;
  }

  private amend(step: Step, record: ServingRecord, view: RedisView): void {
    const { recordCache, options, peers } = this.state;
    this.roster.forgetRemoved(record);
    peers.expectUnadmitted(record, step.nowMs);
    const routine = routineAmendment(step, this.state, record);
    const amendment = routine ?? this.roster.nextChange(step, record, view);
    if (!amendment) return;
    const next = renewed(amendment.record, options.incarnation);
    recordCache.propose(step, routine ? 'routine' : 'roster', next, amendment.reason);
  }
}
