import type { Diagnosis } from './io.ts';
import { hasReached } from './position.ts';
import { Progress } from './progress.ts';
import { entryOf, memberOf, type RosterEntry, type ServingRecord } from './record.ts';
import { probeUser, replicationUser, type Endpoint, type RedisView } from './redis.ts';
import type { Heartbeat, Report } from './report.ts';
import { checkTrust, renewId, reportFlaw } from './resync.ts';
import { canRead } from './server-versions.ts';
import { FORCE, PARKED, parked, type Situation, type Stance } from './situation.ts';
import { Stall } from './stall.ts';
import { Suspicion } from './suspicion.ts';
import { SyncBackoff } from './sync-backoff.ts';
import type { Turn } from './turn.ts';

/** After this many timeouts, a sync that has not ended is a trouble. */
const SYNC_TIMEOUTS = 5;

const UNDIAGNOSED: Diagnosis = {
  cause: 'each ends before it is loaded',
  remedy: "See both Redis logs. Under many writes, raise the primary's `client-output-buffer-limit replica`.",
};

interface Attachment {
  readonly runId: string;
  readonly user: string;
  linkedAtMs: number;
  hasLinked: boolean;
}

/** The part of every member but the primary, for one epoch: promise, replicate, keep watch. */
export class Follower {
  readonly kind = 'follower';
  readonly suspicion: Suspicion;
  readonly progress = new Progress();
  readonly backoff = new SyncBackoff();

  private readonly stall: Stall;
  private heard: { readonly from: string; readonly heartbeat: Heartbeat } | null = null;
  private promise: Report['promise'] = null;
  private awaitedSinceMs = 0;
  private attached: Attachment | null = null;

  constructor(
    private readonly self: Situation,
    nowMs: number,
  ) {
    this.suspicion = new Suspicion(self, nowMs);
    this.stall = new Stall(self);
  }

  onHeartbeat(report: Report, heartbeat: Heartbeat, nowMs: number): void {
    if (heartbeat.awaits !== this.heard?.heartbeat.awaits) this.awaitedSinceMs = nowMs;
    this.heard = { from: report.incarnation, heartbeat };
    this.self.data.learn(heartbeat.lineage);
    this.suspicion.onHeartbeat(report.incarnation, heartbeat, nowMs);
    if (report.redis) this.progress.onMilestone(report.redis.holding.position.offset, nowMs);
  }

  decide(turn: Turn, record: ServingRecord): Stance {
    const { redis, data, ledger } = this.self;
    const { posture, reason } = this.replicate(turn, record);
    const following = posture?.kind === 'replica';
    // An earlier agent may have sealed for an election that this one has yet to hear of. It would have parked Redis.
    if (this.heard && (ledger.confirmed || following) && this.heard.heartbeat.sentAtMs !== this.promise?.sentAtMs) {
      this.promise = { incarnation: this.heard.from, sentAtMs: this.heard.heartbeat.sentAtMs };
      this.self.promisedAtMs = turn.nowMs;
    }
    const view = following ? redis.view : null;
    const synced =
      view?.linked === true && view.user === this.attached?.user && data.holding.position.epoch === record.epoch;
    const answers = view !== null && !redis.silentFor(turn, this.self.timing.timeoutMs);
    const stall = this.stall.follow(
      turn,
      record,
      answers && view.linked ? view : null,
      view && this.progress.nextAfter(view.offset),
    );
    const linked = synced && answers && stall === 'well' && !data.flaw;
    this.progress.measureLag(turn, linked ? view : null);
    if (following && this.attached && stall === 'well') this.awaitLink(turn, record, this.attached, linked);
    if (stall === 'relink') this.detach(turn);
    this.reportSync(turn, record);

    const awaits = linked ? (this.heard?.heartbeat.awaits ?? null) : null;
    const arrived = awaits !== null && hasReached(data.holding.position, { epoch: record.epoch, offset: awaits });
    if (awaits !== null && !arrived) redis.watch(turn, this.awaitedSinceMs);
    const suspects = this.suspicion.decide(turn, record);
    const { options, unfit, stopping } = this.self;
    const { lag } = this.progress;
    const listensItself = view?.detour === undefined;
    return {
      posture,
      reason,
      linked,
      promise: this.promise,
      suspects,
      readable: lag !== null && lag.ms <= options.maxLagMs && !suspects && listensItself && unfit === null && !stopping,
      lagBytes: lag?.bytes ?? null,
      arrivedAt: arrived ? awaits : null,
    };
  }

  private replicate(turn: Turn, record: ServingRecord): Stance {
    const { redis, data, options } = this.self;
    const { view } = redis;
    const primary = memberOf(record, record.primary.name);
    const entry = entryOf(record, options.name);
    if (!view) return parked('Redis is down');
    if (record.paused && view.role === 'primary' && this.attached?.runId === view.runId) {
      return { posture: null, reason: 'paused, so a change made by hand stays' };
    }
    if (!primary || entry?.runId !== view.runId) {
      this.attached = null;
      return this.stayOut(turn, record, view);
    }
    const upstream = { host: primary.host, port: primary.redisPort };
    if (data.needsNewId || this.hasSyncFailed(turn, record, view, upstream)) this.attached = null;
    if (this.attached?.runId !== view.runId) {
      const user = replicationUser(record.primary, entry);
      const foundAttached = !redis.posture && view.user === user && view.upstream?.port === upstream.port;
      const hindrance = foundAttached && !data.flaw ? null : this.hindrance(turn, record, entry);
      if (hindrance) return hindrance;
      this.attached = { runId: view.runId, user, linkedAtMs: turn.nowMs, hasLinked: false };
    }
    data.expect(record.primary, upstream);
    return this.follow(record, upstream, this.attached.user);
  }

  private follow(record: ServingRecord, upstream: Endpoint, user: string): Stance {
    const reason = `replica of ${record.primary.name}, the primary of epoch ${record.epoch}`;
    return { posture: { kind: 'replica', groupId: record.groupId, upstream, user }, reason };
  }

  private stayOut(turn: Turn, record: ServingRecord, view: RedisView): Stance {
    const { data, options, stopping } = this.self;
    if (view.loading) return parked('Redis is loading its data');
    if (data.holding.kind !== 'foreign') {
      return parked(stopping ? 'stopping' : `waiting for ${record.primary.name} to admit this member`);
    }
    turn.trouble(
      'foreign-data',
      `${options.name} holds ${view.keys} keys from outside the group's history, and stays parked.`,
      `To drop them, stop it and empty its data directory. To replace the group's data with them: ${FORCE} ${options.name}`,
    );
    return { posture: PARKED, reason: "its keys are from outside the group's history" };
  }

  /** The stance of a Redis that may not attach yet. */
  private hindrance(turn: Turn, record: ServingRecord, entry: RosterEntry): Stance | null {
    const { ledger, redis, data, peers, setAside } = this.self;
    const { name } = record.primary;
    if (!ledger.confirmed) return parked('waiting for the store');
    // Parked first, so that whatever Redis syncs from here on is known to be of this epoch.
    const posture = redis.posture?.kind === 'parked' ? redis.posture : PARKED;
    if (this.backoff.isResting(turn)) return { posture, reason: 'resting between two full syncs' };
    if (!redis.parked) return { posture, reason: `parking before it attaches to ${name}` };
    checkTrust(record, this.self);
    if (peers.last(name)?.report.redis?.diverged) return parked(`waiting for ${name} to sync in full`);
    // The sync would drop the data, and then fail or go wrong again.
    if (data.flaw && this.tooOldFor(record)) return parked(`its server is older than that of ${name}`);
    const renewing = renewId(turn, this.self, this.backoff);
    if (renewing) return renewing;
    if (this.backoff.isResting(turn)) return parked('resting between two full syncs');
    if (!setAside.isClear(turn, record, entry)) return parked('setting its data aside before it resyncs');
    // A replica that dials before its user exists is refused, and dials again only after a second.
    return this.heard?.heartbeat.admitted.includes(entry.name) ? null : parked(`waiting for ${name} to be ready`);
  }

  /** The next turn parks Redis, and then attaches it again. */
  private detach(turn: Turn): void {
    this.attached = null;
    turn.passed(turn.nowMs + 1);
  }

  /** The primary's server, if this member's cannot read what it writes. */
  private tooOldFor({ primary }: ServingRecord): string | null {
    const [own, theirs] = [this.self.redis.view?.server, this.self.peers.last(primary.name)?.report.redis?.server];
    return own && theirs && !canRead(own, theirs) ? theirs : null;
  }

  private hasSyncFailed(turn: Turn, record: ServingRecord, view: RedisView, endpoint: Endpoint): boolean {
    const { redis, timing } = this.self;
    if (this.attached?.runId !== view.runId || redis.posture?.kind !== 'replica') return false;
    const upstream = { fullSyncs: this.heard?.heartbeat.fullSyncs, replicas: record.roster.length };
    if (!this.backoff.follow(turn, view, upstream, timing)) return false;
    const { groupId, primary } = record;
    turn.act({ kind: 'diagnoseSync', endpoint, groupId, user: probeUser(primary), timeoutMs: timing.timeoutMs });
    return true;
  }

  private reportSync(turn: Turn, record: ServingRecord): void {
    const { options, redis, data } = this.self;
    if (!data.flaw && this.backoff.failures === 0) return;
    const newer = this.tooOldFor(record);
    const tooOld = newer && {
      cause: `it runs ${redis.view?.server}, which cannot read the data of ${newer}`,
      remedy: `Upgrade this member from ${redis.view?.server} to ${newer}.`,
    };
    reportFlaw(turn, this.self, tooOld ? tooOld.remedy : null);
    if (this.backoff.failures === 0 || redis.view?.linked || turn.troubles.some(({ code }) => code === 'cannot-sync'))
      return;
    const { cause, remedy } = tooOld || this.backoff.diagnosis || UNDIAGNOSED;
    const reason = `The full syncs of ${options.name} from ${record.primary.name} fail: ${cause}.`;
    turn.trouble('cannot-sync', reason, `${remedy} It tries again, less and less often.`);
  }

  /** Only the first link is watched for closely. A lost one mostly means that an election is about to need the processor. */
  private awaitLink(turn: Turn, record: ServingRecord, attached: Attachment, linked: boolean): void {
    const { redis, timing, options } = this.self;
    attached.hasLinked ||= linked;
    if (linked || redis.view?.loading) attached.linkedAtMs = turn.nowMs;
    else if (!attached.hasLinked && redis.posture?.kind === 'replica') redis.watch(turn, attached.linkedAtMs);
    if (this.backoff.failures > 0 || !turn.passed(attached.linkedAtMs + SYNC_TIMEOUTS * timing.timeoutMs)) return;
    turn.trouble(
      'cannot-sync',
      `${options.name} has not finished syncing from ${record.primary.name}.`,
      "A full sync of much data takes time. If none is under way, see both Redis logs and check the way to the primary's Redis port.",
    );
  }
}
