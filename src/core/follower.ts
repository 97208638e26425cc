import { hasReached } from './position.ts';
import { Progress } from './progress.ts';
import { entryOf, memberOf, type RosterEntry, type ServingRecord } from './record.ts';
import { replicationUser, type Endpoint, type RedisView } from './redis.ts';
import type { Heartbeat, Report } from './report.ts';
import { FORCE, PARKED, parked, type Situation, type Stance } from './situation.ts';
import { Suspicion } from './suspicion.ts';
import type { Turn } from './turn.ts';

/** After this many timeouts, a sync that has not ended or that has stalled is a trouble. */
const SYNC_TIMEOUTS = 5;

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

  private heard: { readonly from: string; readonly heartbeat: Heartbeat } | null = null;
  private promise: Report['promise'] = null;
  private awaitedSinceMs = 0;
  private attached: Attachment | null = null;

  constructor(
    private readonly self: Situation,
    nowMs: number,
  ) {
    this.suspicion = new Suspicion(self, nowMs);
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
    const linked = synced && answers;
    this.progress.measureLag(turn, linked ? view : null);
    const stalled = this.checkStall(turn, record, answers && view.linked ? view : null);
    if (following && this.attached && !stalled) this.awaitLink(turn, record, this.attached, linked);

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
    if (this.attached?.runId !== view.runId) {
      const user = replicationUser(record.primary, entry);
      const foundAttached = !redis.posture && view.user === user && view.upstream?.port === upstream.port;
      const hindrance = foundAttached ? null : this.hindrance(turn, record, entry);
      if (hindrance) return parked(hindrance);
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

  /** Why Redis may not attach yet. */
  private hindrance(turn: Turn, record: ServingRecord, entry: RosterEntry): string | null {
    if (!this.self.ledger.confirmed) return 'waiting for the store';
    // Parked first, so that whatever Redis syncs from here on is known to be of this epoch.
    if (!this.self.redis.parked) return `leaving the old primary for ${record.primary.name}`;
    if (!this.self.setAside.isClear(turn, record, entry)) return 'setting its data aside before it resyncs';
    // A replica that dials before its user exists is refused, and dials again only after a second.
    return this.heard?.heartbeat.admitted.includes(entry.name)
      ? null
      : `waiting for ${record.primary.name} to be ready`;
  }

  /** Only the first link is watched for closely. A lost one mostly means that an election is about to need the processor. */
  private awaitLink(turn: Turn, record: ServingRecord, attached: Attachment, linked: boolean): void {
    const { redis, timing, options } = this.self;
    attached.hasLinked ||= linked;
    if (linked || redis.view?.loading) attached.linkedAtMs = turn.nowMs;
    else if (!attached.hasLinked && redis.posture?.kind === 'replica') redis.watch(turn, attached.linkedAtMs);
    if (!turn.passed(attached.linkedAtMs + SYNC_TIMEOUTS * timing.timeoutMs)) return;
    turn.trouble(
      'cannot-sync',
      `${options.name} has not finished syncing from ${record.primary.name}.`,
      "A full sync of much data takes time. If none is under way, see both Redis logs and check the way to the primary's Redis port.",
    );
  }

  /**
   * A link that is up proves little. If a pause of a replica's clients ends in the instant in which it loses its link,
   * Redis 6.2 to 8 attaches again and reads the stream, but applies none of it until it is restarted.
   */
  private checkStall(turn: Turn, record: ServingRecord, view: RedisView | null): boolean {
    const { timing, options } = this.self;
    if (!this.progress.stalledFor(turn, view, SYNC_TIMEOUTS * timing.timeoutMs)) return false;
    turn.trouble(
      'cannot-sync',
      `${options.name} is attached to ${record.primary.name}, but applies none of its writes.`,
      "If its Redis was paused by hand: CLIENT UNPAUSE. Otherwise check the way to the primary's Redis port, and then restart this member's Redis.",
    );
    return true;
  }
}
