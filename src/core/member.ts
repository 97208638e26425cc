import { Restore } from './election/restore.ts';
import type { MemberOptions, Observation, StepResult } from './io.ts';
import { Founding } from './membership/founding.ts';
import { Membership } from './membership/membership.ts';
import { Shutdown, type PlaceInGroup } from './membership/shutdown.ts';
import { entryOf, epochIn, memberOf, sameAgent, type AgentAddress, type GroupRecord } from './model/record.ts';
import type { Report } from './model/report.ts';
import type { SavedState } from './model/saved-state.ts';
import type { MemberStatus } from './model/status.ts';
import { OldClients } from './recovery/old-clients.ts';
import { SetAside } from './recovery/set-aside.ts';
import { SickRedis } from './recovery/sick-redis.ts';
import { Beat } from './reporting/beat.ts';
import { DiscardedWrites } from './reporting/discarded-writes.ts';
import { EventLog } from './reporting/event-log.ts';
import { HealthTroubles } from './reporting/health.ts';
import { saysTheSame } from './reporting/same-report.ts';
import { Reporter } from './reporting/reporter.ts';
import { SetupWarnings } from './reporting/setup-warnings.ts';
import { StateSaver } from './reporting/state-saver.ts';
import { statusOf } from './reporting/status.ts';
import { givesSameRole, roleFor, type EpochRole, type RoleHelpers } from './roles.ts';
import { isSteady, park, waitForRecord, type Intent } from './state/intent.ts';
import { MemberState } from './state/member-state.ts';
import { Step } from './state/step.ts';
import { timingOf } from './timing.ts';

/**
 * One member's decisions, and the entry to the core. `observe` only changes what the member knows. `decide` then works
 * out, from that alone, what should be done now. So no observation is missed, and none is acted on after a later one
 * has made it untrue.
 */
export class Member {
  private readonly state: MemberState;
  private readonly helpers: RoleHelpers;
  private readonly founding: Founding;
  private readonly membership: Membership;
  private readonly shutdown: Shutdown;
  private readonly oldClients: OldClients;
  private readonly discardedWrites: DiscardedWrites;
  private readonly reporter: Reporter;
  private readonly health: HealthTroubles;
  private readonly warnings: SetupWarnings;
  private readonly eventLog: EventLog;
  private readonly stateSaver: StateSaver;
  private readonly beat = new Beat();

  /** Null until a record is known. */
  private current: { readonly role: EpochRole; record: GroupRecord; readonly sinceMs: number } | null = null;
  private lastIntent: Intent = park('starting');
  /** Set while this agent may not act under its name. It then takes the place of the role's intent. */
  private outsiderIntent: Intent | null = park('starting');
  private steadyBeats = 0;

  constructor(options: MemberOptions, saved: SavedState | null, nowMs: number) {
    const state = (this.state = new MemberState(options, saved, nowMs));
    const setAside = new SetAside(state);
    this.helpers = { setAside, restore: new Restore(state, setAside), sickRedis: new SickRedis(state, setAside) };
    this.founding = new Founding(state);
    this.membership = new Membership(state);
    this.shutdown = new Shutdown(state);
    this.oldClients = new OldClients(state);
    this.discardedWrites = new DiscardedWrites(state);
    this.reporter = new Reporter(state);
    this.health = new HealthTroubles(state);
    this.warnings = new SetupWarnings(state);
    this.eventLog = new EventLog(state);
    this.stateSaver = new StateSaver(state);
    this.updateRole(nowMs);
  }

  /** The newest record that this member knows. */
  get record(): GroupRecord | null {
    return this.state.recordCache.record;
  }

  status(nowMs: number): MemberStatus {
    const role = this.outsiderIntent ? null : (this.current?.role ?? null);
    return statusOf(this.state, { role, intent: this.lastIntent, troubles: this.eventLog.troubles }, nowMs);
  }

  /** Gives false if the observation can wait for the next step that is due anyway. */
  observe(observation: Observation, nowMs: number): boolean {
    const canWait =
      observation.kind === 'report'
        ? this.canWaitForBeat(observation.report, nowMs)
        : observation.kind === 'redisDown' && this.state.redis.downReason !== null;
    this.route(observation, nowMs);
    this.updateRole(nowMs);
    if (canWait && this.current?.role.kind === 'primary') this.current.role.recomputeLease(this.current.record);
    return !canWait;
  }

  /** One step. The rules that may write the record run in the order of `WRITE_ORDER`. */
  decide(nowMs: number, wallClockMs: number): StepResult {
    const step = new Step(nowMs, wallClockMs);
    if (this.shutdown.hasExited) return step;
    const { recordCache, redis, timing } = this.state;

    // 1. Keep the record, and this member's place in it, up to date.
    recordCache.update(step, timing);
    const record = this.updateMembership(step);
    this.shutdown.giveUpRoleWhenDue(step, this.placeInGroup(), this.current?.sinceMs ?? nowMs);

    // 2. Let the role decide.
    const intent = this.shutdown.intent ?? this.runRole(step);
    if (hasBegunToServe(this.lastIntent, intent)) this.beat.reset(nowMs);
    this.lastIntent = intent;
    if (record) this.discardedWrites.update(step, record);

    // 3. Act on Redis.
    if (record) this.helpers.sickRedis.update(step, record);
    const exit = this.shutdown.finish(step);
    // The loader of a backup is a client too, and must stay connected.
    if (!this.helpers.restore.isLoading) this.oldClients.update(step, intent.desired?.kind === 'parked' && !exit);
    if (intent.desired) redis.steer(step, intent.desired, intent.reason, !recordCache.record?.paused);
    const isBeat = this.beat.update(step, timing, this.current?.role.kind ?? 'primary') === 'beat';
    this.pollRedis(step, intent, isBeat);

    // 4. Tell the peers, the log and the state file.
    if (record) this.reporter.update(step, record, intent, isBeat);
    this.health.report(step);
    this.warnings.report(step);
    this.eventLog.update(step, intent);
    this.stateSaver.update(step, exit !== null);
    if (exit) step.act(exit);
    return step;
  }

  /** Gives the record, if this agent may act as one of its members. */
  private updateMembership(step: Step): GroupRecord | null {
    if (!this.current) {
      this.outsiderIntent = null;
      this.founding.update(step);
      return null;
    }
    const { record, sinceMs } = this.current;
    this.outsiderIntent = this.membership.update(step, record, sinceMs);
    const isRestoring = this.helpers.restore.isLoading || this.helpers.setAside.isPending;
    this.state.requests.update(step, record, { isListed: !this.outsiderIntent, isRestoring });
    if (this.outsiderIntent) return null;
    this.state.portChecks.update(step, record);
    return record;
  }

  private placeInGroup(): PlaceInGroup {
    // An outsider that leaves Redis as it is may yet turn out to be the member.
    if (this.outsiderIntent?.desired) return 'outsider';
    const role = this.current?.role;
    return role?.kind === 'primary' && !role.isResigning ? 'primary' : 'member';
  }

  private runRole(step: Step): Intent {
    const { restore } = this.helpers;
    if (restore.isLoading) return restore.awaitLoader(step);
    if (this.outsiderIntent) return this.outsiderIntent;
    const { role, record } = this.current ?? {};
    if (role?.kind === 'candidate' && record?.state === 'electing') return role.decide(step, record);
    if (role && role.kind !== 'candidate' && record?.state === 'serving') return role.decide(step, record);
    return waitForRecord(step, this.state);
  }

  /** Polls on each beat, or on every other one while all is steady. */
  private pollRedis(step: Step, intent: Intent, isBeat: boolean): void {
    const { redis, timing } = this.state;
    if (isBeat && (!isSteady(intent) || ++this.steadyBeats % 2 === 0)) redis.pollIfStale(step, timing.heartbeatMs / 2);
    redis.pollUntilUp(step);
  }

  /** Brings the role, and the position of the data, up to date with the record. */
  private updateRole(nowMs: number): void {
    const { state, current } = this;
    const { record } = state.recordCache;
    if (!record) return;
    if (state.redis.view) state.data.onView(state.redis.view, record.groupId);
    if (record === current?.record) return;
    state.peers.forgetUnlisted(record);
    if (current && givesSameRole(current.record, record)) {
      current.record = record;
      return;
    }
    state.timing = timingOf(record.timeoutMs);
    this.current = { role: roleFor(record, state, this.helpers, nowMs), record, sinceMs: nowMs };
    if (current) this.beat.reset(nowMs);
  }

  /** Hands an observation to the part that keeps track of its subject. */
  private route(observation: Observation, nowMs: number): void {
    const { recordCache, redis, portChecks, fitness, source, proxies, stop } = this.state;
    const { restore, setAside } = this.helpers;
    const replica = this.current?.role.kind === 'replica' ? this.current.role : null;
    switch (observation.kind) {
      case 'report':
        return this.onReport(observation.report, observation.from, nowMs);
      case 'redis':
        fitness.onView(observation.view);
        return redis.onView(observation.seq, observation.view, observation.refused);
      case 'redisFailed':
        return redis.onFailed(observation.seq, observation.reason, observation.cause);
      case 'redisDown':
        return redis.onDown(observation.reason);
      case 'redisUp':
        return redis.onUp();
      case 'read':
        return recordCache.onRead(observation.stored);
      case 'readFailed':
        return recordCache.onReadFailed(observation.reason, nowMs);
      case 'watched':
        return recordCache.onWatched(observation.stored, nowMs);
      case 'watchFailed':
        return recordCache.onWatchFailed();
      case 'written':
        return recordCache.onWritten(observation.version);
      case 'writeRejected':
        return recordCache.onWritten(null);
      case 'writeInDoubt':
        return recordCache.onWriteInDoubt(observation.reason, nowMs);
      case 'peerConnected':
        return this.reporter.onPeerConnected(observation.name);
      case 'probed':
        return replica?.onProbed(observation.runId, nowMs);
      case 'syncDiagnosed':
        return replica?.onSyncDiagnosed(observation.diagnosis);
      case 'inquired':
        return this.membership.onInquired(observation.round, observation.name, observation.presence);
      case 'surveyed':
        return this.founding.onSurveyed(observation.records);
      case 'portChecked':
        return portChecks.onChecked(observation.name, observation.open, nowMs);
      case 'setAside':
        return setAside.onDone(observation.failure);
      case 'saved':
        return this.shutdown.onSaved(observation.failure);
      case 'loaded':
        return restore.onDone(observation.outcome);
      case 'loadFailed':
        return restore.onDone({ failure: observation.reason, atMs: nowMs });
      case 'backupFound':
        return restore.newerBackup.onResult({ newest: observation.newest });
      case 'findBackupFailed':
        return restore.newerBackup.onResult({ failure: observation.reason, atMs: nowMs });
      case 'source':
        return source.onLocated(observation.endpoint);
      case 'sourceRouted':
        return source.onRouted(observation.primary);
      case 'sourceReached':
        return source.onReached(observation.point);
      case 'sourceChecked':
        return source.onChecked(observation);
      case 'proxies':
        return proxies.onCounted(observation.busy);
      case 'fitness':
        return fitness.onHealthCheck(observation.unfit);
      case 'maintenance':
        return fitness.onMaintenance(observation.on);
      case 'stop':
        return stop.onStop(nowMs, observation.lingerMs ?? 0);
      case 'reconfigured':
        this.state.options = observation.options;
    }
  }

  /** A copy of the group has the same names, secret and id. So only the agent at a listed address is believed. */
  private onReport(report: Report, from: AgentAddress | null, nowMs: number): void {
    const { recordCache, peers, options } = this.state;
    if (report.groupId !== recordCache.record?.groupId || report.name === options.name) return;
    const listed = memberOf(recordCache.record, report.name);
    const isListed = listed !== undefined && (from === null || sameAgent(listed, from));
    if (!isListed || from === null) recordCache.onUntrustedStamp(report.stamp);
    else if (report.relay) recordCache.takeIfNewer(report.relay.record, report.relay.version);
    this.reporter.onReport(report, recordCache.record);
    if (!isListed) return;

    this.updateRole(nowMs);
    peers.onReport(report, nowMs);
    if (!this.current || epochIn(report.stamp) !== this.current.record.epoch) return;
    const { role, record } = this.current;
    if (role.kind === 'primary') role.onReport(report);
    if (role.kind === 'replica' && report.heartbeat && report.name === record.primary?.name) {
      role.onHeartbeat(report, report.heartbeat, nowMs);
      this.beat.onHeartbeat();
    }
  }

  /** The report only repeats the sender's last with a later offset and promise, and this member waits for neither. */
  private canWaitForBeat(report: Report, nowMs: number): boolean {
    if (!this.current || report.relay) return false;
    const { role, record } = this.current;
    const isSenderSettled = report.redis === null || entryOf(record, report.name)?.standing === 'voter';
    const canWait =
      role.kind === 'replica' ? report.name !== record.primary?.name : isSteady(this.lastIntent) && isSenderSettled;
    const last = this.state.peers.current(report.name, record, nowMs);
    return canWait && last?.incarnation === report.incarnation && saysTheSame(last, report);
  }
}

/** The primary has just been promoted, or has just begun to take writes. */
function hasBegunToServe({ heartbeat: before }: Intent, { heartbeat: now }: Intent): boolean {
  return now !== undefined && (!before || (now.writable && !before.writable));
}
