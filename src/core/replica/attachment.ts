import type { Diagnosis } from '../io.ts';
import { entryOf, memberOf, type RosterEntry, type ServingRecord } from '../model/record.ts';
import { probeUser, replicationUser, type Endpoint, type RedisView } from '../model/redis.ts';
import type { Heartbeat } from '../model/report.ts';
import { checkTrust, renewId, reportFlaw } from '../recovery/full-sync.ts';
import { canRead } from '../model/server-versions.ts';
import { FORCE, PARKED, parked, type Situation, type Stance } from '../state/member-state.ts';
import { SyncBackoff } from '../state/sync-backoff.ts';
import type { Turn } from '../state/step.ts';

/** After this many timeouts, a sync that has not ended is a trouble. */
const SYNC_TIMEOUTS = 5;

const UNDIAGNOSED: Diagnosis = {
  cause: 'each ends before it is loaded',
  remedy: "See both Redis logs. Under many writes, raise the primary's `client-output-buffer-limit replica`.",
};

interface Link {
  readonly runId: string;
  readonly user: string;
  linkedAtMs: number;
  hasLinked: boolean;
}

/** When a follower's Redis may attach to the primary of one epoch, and why it does not. */
export class Attachment {
  readonly backoff = new SyncBackoff();
  private attached: Link | null = null;

  constructor(private readonly self: Situation) {}

  /** The ACL user as which Redis has been told to attach, if it has. */
  get user(): string | undefined {
    return this.attached?.user;
  }

  /** How Redis should stand. `heartbeat` is the primary's last. */
  decide(turn: Turn, record: ServingRecord, heartbeat: Heartbeat | undefined): Stance {
    const { redis, data, options } = this.self;
    const { view } = redis;
    const primary = memberOf(record, record.primary.name);
    const entry = entryOf(record, options.name);
    if (!view) return parked('Redis is down');
    if (record.paused && view.role === 'primary' && this.attached?.runId === view.runId) {
      return { desired: null, reason: 'paused, so a change made by hand stays' };
    }
    if (!primary || entry?.runId !== view.runId) {
      this.attached = null;
      return this.stayOut(turn, record, view);
    }
    const upstream = { host: primary.host, port: primary.redisPort };
    if (data.needsNewId || this.hasSyncFailed(turn, record, upstream, heartbeat)) this.attached = null;
    if (this.attached?.runId !== view.runId) {
      const user = replicationUser(record.primary, entry);
      const foundAttached = !redis.desired && view.user === user && view.upstream?.port === upstream.port;
      const hindrance = foundAttached && !data.flaw ? null : this.hindrance(turn, record, entry, heartbeat);
      if (hindrance) return hindrance;
      this.attached = { runId: view.runId, user, linkedAtMs: turn.nowMs, hasLinked: false };
    }
    data.expect(record.primary, upstream);
    return this.follow(record, upstream, this.attached.user);
  }

  private follow(record: ServingRecord, upstream: Endpoint, user: string): Stance {
    const reason = `replica of ${record.primary.name}, the primary of epoch ${record.epoch}`;
    return { desired: { kind: 'replica', groupId: record.groupId, upstream, user }, reason };
  }

  private stayOut(turn: Turn, record: ServingRecord, view: RedisView): Stance {
    const { data, options, stopping } = this.self;
    if (view.loading) return parked('Redis is loading its data');
    if (data.dataState.kind !== 'foreign') {
      return parked(stopping ? 'stopping' : `waiting for ${record.primary.name} to admit this member`);
    }
    turn.trouble(
      'foreign-data',
      `${options.name} holds ${view.keys} keys from outside the group's history, and stays parked.`,
      `To drop them, stop it and empty its data directory. To replace the group's data with them: ${FORCE} ${options.name}`,
    );
    return { desired: PARKED, reason: "its keys are from outside the group's history" };
  }

  /** The stance of a Redis that may not attach yet. */
  private hindrance(turn: Turn, record: ServingRecord, entry: RosterEntry, heartbeat?: Heartbeat): Stance | null {
    const { ledger, redis, data, peers, setAside } = this.self;
    const { name } = record.primary;
    if (!ledger.confirmed) return parked('waiting for the store');
    // Parked first, so that whatever Redis syncs from here on is known to be of this epoch.
    const desired = redis.desired?.kind === 'parked' ? redis.desired : PARKED;
    if (this.backoff.isResting(turn)) return { desired, reason: 'resting between two full syncs' };
    if (!redis.parked) return { desired, reason: `parking before it attaches to ${name}` };
    checkTrust(record, this.self);
    if (peers.last(name)?.report.redis?.diverged) return parked(`waiting for ${name} to sync in full`);
    // The sync would drop the data, and then fail or go wrong again.
    if (data.flaw && this.tooOldFor(record)) return parked(`its server is older than that of ${name}`);
    const renewing = renewId(turn, this.self, this.backoff);
    if (renewing) return renewing;
    if (this.backoff.isResting(turn)) return parked('resting between two full syncs');
    if (!setAside.isClear(turn, record, entry)) return parked('setting its data aside before it resyncs');
    // A replica that dials before its user exists is refused, and dials again only after a second.
    return heartbeat?.admitted.includes(entry.name) ? null : parked(`waiting for ${name} to be ready`);
  }

  /** The next turn parks Redis, and then attaches it again. */
  renew(turn: Turn): void {
    this.attached = null;
    turn.passed(turn.nowMs + 1);
  }

  /** The primary's server, if this member's cannot read what it writes. */
  private tooOldFor({ primary }: ServingRecord): string | null {
    const [own, theirs] = [this.self.redis.view?.server, this.self.peers.last(primary.name)?.report.redis?.server];
    return own && theirs && !canRead(own, theirs) ? theirs : null;
  }

  private hasSyncFailed(turn: Turn, record: ServingRecord, endpoint: Endpoint, heartbeat?: Heartbeat): boolean {
    const { redis, timing } = this.self;
    const { view } = redis;
    if (!view || this.attached?.runId !== view.runId || redis.desired?.kind !== 'replica') return false;
    const upstream = { fullSyncs: heartbeat?.fullSyncs, replicas: record.roster.length };
    if (!this.backoff.follow(turn, view, upstream, timing)) return false;
    const { groupId, primary } = record;
    turn.act({ kind: 'diagnoseSync', endpoint, groupId, user: probeUser(primary), timeoutMs: timing.timeoutMs });
    return true;
  }

  reportTroubles(turn: Turn, record: ServingRecord): void {
    const { options, redis, data } = this.self;
    if (!data.flaw && this.backoff.failures === 0) return;
    const newer = this.tooOldFor(record);
    const tooOld = newer && {
      cause: `it runs ${redis.view?.server}, which cannot read the data of ${newer}`,
      remedy: `Upgrade this member from ${redis.view?.server} to ${newer}.`,
    };
    reportFlaw(turn, this.self, tooOld ? tooOld.remedy : null);
    const hasStalled = turn.troubles.some(({ code }) => code === 'cannot-sync');
    if (this.backoff.failures === 0 || redis.view?.linked || hasStalled) return;
    const { cause, remedy } = tooOld || this.backoff.diagnosis || UNDIAGNOSED;
    const reason = `The full syncs of ${options.name} from ${record.primary.name} fail: ${cause}.`;
    turn.trouble('cannot-sync', reason, `${remedy} It tries again, less and less often.`);
  }

  /** Only the first link is watched for closely. A lost one mostly means that an election is about to need the processor. */
  awaitLink(turn: Turn, record: ServingRecord, linked: boolean): void {
    const { redis, timing, options } = this.self;
    const { attached } = this;
    if (!attached) return;
    attached.hasLinked ||= linked;
    if (linked || redis.view?.loading) attached.linkedAtMs = turn.nowMs;
    else if (!attached.hasLinked && redis.desired?.kind === 'replica') redis.watch(turn, attached.linkedAtMs);
    if (this.backoff.failures > 0 || !turn.passed(attached.linkedAtMs + SYNC_TIMEOUTS * timing.timeoutMs)) return;
    turn.trouble(
      'cannot-sync',
      `${options.name} has not finished syncing from ${record.primary.name}.`,
      "A full sync of much data takes time. If none is under way, see both Redis logs and check the way to the primary's Redis port.",
    );
  }
}
