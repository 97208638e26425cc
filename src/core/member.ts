import { Beat } from './reporting/beat.ts';
import { Candidate } from './election/candidate-role.ts';
import { Checkup } from './reporting/health.ts';
import { Departure } from './membership/shutdown.ts';
import { Discards } from './reporting/discarded-writes.ts';
import { Follower } from './replica/replica-role.ts';
import type { MemberOptions, Observation, Step } from './io.ts';
import { Journal } from './reporting/event-log.ts';
import { Leader } from './primary/primary-role.ts';
import { Membership } from './membership/membership.ts';
import { sameNews } from './reporting/news.ts';
import { overview, type Part } from './reporting/status.ts';
import { entryOf, memberOf, sameAgent, type AgentAddress, type GroupRecord } from './model/record.ts';
import type { Report } from './model/report.ts';
import { Reporter } from './reporting/reporter.ts';
import { Requests } from './state/requests.ts';
import type { SavedState } from './model/saved-state.ts';
import { Situation, isSteady, parked, type Stance } from './state/member-state.ts';
import type { MemberStatus } from './model/status.ts';
import { timingOf } from './timing.ts';
import { Turn } from './state/step.ts';

/**
 * One member's decisions. Observations only change what it knows; `decide` then works out, from that alone, what
 * should be done now. So no observation can be missed, and none is acted on after it has been overtaken.
 *
 * The record gives the member one of three parts, each of which lasts for one epoch: leader, follower or candidate.
 */
export class Member {
  private readonly self: Situation;
  private readonly membership: Membership;
  private readonly departure: Departure;
  private readonly discards: Discards;
  private readonly journal: Journal;
  private readonly checkup: Checkup;
  private readonly beat = new Beat();
  private readonly reporter = new Reporter();
  private readonly requests = new Requests();
  private cast: { readonly part: Part; record: GroupRecord; readonly sinceMs: number } | null = null;
  private stance: Stance = parked('starting');
  /** The stance of an agent that may not act under its name. */
  private outside: Stance | null = parked('starting');
  private steadyBeats = 0;
  /** When Redis was last a primary, while the clients from that time are still connected. */
  private clientsSinceMs: number | null = null;

  constructor(options: MemberOptions, saved: SavedState | null, nowMs: number) {
    this.self = new Situation(options, saved, nowMs);
    this.membership = new Membership(this.self);
    this.departure = new Departure(this.self);
    this.discards = new Discards(this.self);
    this.journal = new Journal(this.self);
    this.checkup = new Checkup(this.self);
    this.recast(nowMs);
  }

  /** False if the observation can wait for the turn that is due anyway. */
  observe(observation: Observation, nowMs: number): boolean {
    const routine =
      observation.kind === 'report'
        ? this.isRoutine(observation.report, nowMs)
        : observation.kind === 'redisDown' && this.self.redis.down !== null;
    this.take(observation, nowMs);
    this.recast(nowMs);
    if (routine && this.cast?.part.kind === 'leader') this.cast.part.reckonLease(this.cast.record);
    return !routine;
  }

  decide(nowMs: number, wallClockMs: number): Step {
    const turn = new Turn(nowMs, wallClockMs);
    if (this.departure.gone) return turn;
    const { self, cast } = this;
    const { ledger, redis } = self;
    ledger.upkeep(turn, self.timing);
    if (!cast) this.membership.found(turn);
    const outside = (this.outside = cast && this.membership.upkeep(turn, cast.record, cast.sinceMs));
    // The record, if this agent acts as one of its members.
    const record = outside ? undefined : cast?.record;
    if (cast) this.requests.upkeep(turn, self, cast.record, !outside);
    if (record) self.portChecks.upkeep(turn, record);

    const leading = cast?.part.kind === 'leader' && !cast.part.resigning;
    const standing = outside?.desired ? 'outsider' : leading ? 'leading' : 'member';
    this.departure.leave(turn, ledger.record, standing, cast?.sinceMs ?? nowMs);
    const stance = this.departure.stance ?? this.play(turn);
    if (isAdvance(this.stance, stance)) this.beat.restart(nowMs);
    this.stance = stance;
    if (record) this.discards.upkeep(turn, record);
    if (record) self.cures.run(turn, record);
    const exit = this.departure.finish(turn);
    this.releaseClients(turn, stance.desired?.kind !== 'parked' || exit !== null);
    if (stance.desired) redis.steer(turn, stance.desired, stance.reason, !ledger.record?.paused);

    const beat = this.beat.falls(turn, self.timing, cast?.part.kind ?? 'leader');
    if (beat && (!isSteady(stance) || ++this.steadyBeats % 2 === 0)) redis.refresh(turn, self.timing.heartbeatMs / 2);
    redis.seek(turn);
    if (record) this.reporter.tell(turn, self, record, stance, beat);
    this.checkup.run(turn);
    this.journal.note(turn);
    this.journal.persist(turn, exit !== null);
    if (exit) turn.act(exit);
    return turn;
  }

  /** The newest record that this member knows. */
  get record(): GroupRecord | null {
    return this.self.ledger.record;
  }

  status(nowMs: number): MemberStatus {
    return overview(
      this.self,
      this.outside ? null : (this.cast?.part ?? null),
      this.stance,
      this.journal.troubles,
      nowMs,
    );
  }

  private take(observation: Observation, nowMs: number): void {
    const { self } = this;
    const follower = this.cast?.part.kind === 'follower' ? this.cast.part : null;
    switch (observation.kind) {
      case 'report':
        return this.hear(observation.report, observation.from, nowMs);
      case 'redis':
        return self.redis.onView(observation.seq, observation.view, observation.refused);
      case 'redisFailed':
        return self.redis.onFailed(observation.seq, observation.reason, observation.cause);
      case 'redisDown':
        return self.redis.onDown(observation.reason);
      case 'redisUp':
        return self.redis.onUp();
      case 'read':
        return self.ledger.onRead(observation.snapshot);
      case 'readFailed':
        return self.ledger.onReadFailed(observation.reason, nowMs);
      case 'watched':
        return self.ledger.onWatched(observation.snapshot, nowMs);
      case 'watchFailed':
        return self.ledger.onWatchFailed();
      case 'written':
        return self.ledger.onWritten(observation.version);
      case 'writeLost':
        return self.ledger.onWritten(null);
      case 'writeFailed':
        return self.ledger.onWriteFailed(observation.reason, nowMs);
      case 'peerConnected':
        return this.reporter.owe(observation.name);
      case 'probed':
        return follower?.suspicion.onProbed(observation.runId, nowMs);
      case 'inquired':
        return this.membership.onInquired(observation.round, observation.name, observation.presence);
      case 'portChecked':
        return self.portChecks.onChecked(observation.name, observation.open, nowMs);
      case 'syncDiagnosed':
        if (follower) follower.attachment.backoff.diagnosis = observation.diagnosis;
        return;
      case 'setAside':
        return self.setAside.onDone(observation.failure);
      case 'saved':
        return this.departure.onSaved(observation.failure);
      case 'surveyed':
        return this.membership.onSurveyed(observation.records);
      case 'fitness':
        self.ailment = observation.unfit;
        return;
      case 'loaded':
        return self.restoration.onDone(observation.outcome);
      case 'loadFailed':
        return self.restoration.onDone({ failure: observation.reason, atMs: nowMs });
      case 'source':
        self.source = observation.endpoint;
        return;
      case 'sourceChecked':
        self.sourceFacts = observation;
        return;
      case 'maintenance':
        self.maintenance = observation.on;
        return;
      case 'reconfigured':
        self.options = observation.options;
        return;
      case 'stop':
        self.stoppingSinceMs ??= nowMs;
        self.lingerMs = observation.lingerMs ?? 0;
        return;
    }
  }

  /** A member says what it said last time, with a later offset and promise, and nothing waits for either. */
  private isRoutine(report: Report, nowMs: number): boolean {
    if (!this.cast || report.relay) return false;
    const { part, record } = this.cast;
    const settled = report.redis === null || entryOf(record, report.name)?.standing === 'voter';
    const canWait = part.kind === 'follower' ? report.name !== record.primary?.name : isSteady(this.stance) && settled;
    if (!canWait) return false;
    const last = this.self.peers.current(report.name, record, nowMs);
    return last !== undefined && last.incarnation === report.incarnation && sameNews(last, report);
  }

  /** A copy of the group has the same names, secret and id. So only the agent at a listed address is believed. */
  private hear(report: Report, from: AgentAddress | null, nowMs: number): void {
    const { ledger, peers, options } = this.self;
    if (report.groupId !== ledger.record?.groupId || report.name === options.name) return;
    const listed = memberOf(ledger.record, report.name);
    const isListed = listed !== undefined && (from === null || sameAgent(listed, from));
    if (!isListed || from === null) ledger.onRumour(report.stamp);
    else if (report.relay) ledger.offer(report.relay.record, report.relay.version);
    this.reporter.onReport(report, ledger.record);
    if (!isListed) return;
    this.recast(nowMs);
    peers.hear(report, nowMs);
    if (!this.cast || report.stamp[2] !== this.cast.record.epoch) return;
    const { part, record } = this.cast;
    if (part.kind === 'leader') part.onReport(report);
    if (part.kind === 'follower' && report.heartbeat && report.name === record.primary?.name) {
      part.onHeartbeat(report, report.heartbeat, nowMs);
      this.beat.onHeartbeat();
    }
  }

  /** Brings the member's part, and the position of its data, up to date with the record. */
  private recast(nowMs: number): void {
    const { self, cast } = this;
    const { record } = self.ledger;
    if (!record) return;
    if (self.redis.view) self.data.assess(self.redis.view, record.groupId);
    if (record === cast?.record) return;
    self.peers.forgetAllBut(record);
    const old = cast?.record;
    const sameEpoch = old?.groupId === record.groupId && old.epoch === record.epoch && old.state === record.state;
    if (cast && sameEpoch && old.primary?.runId === record.primary?.runId) {
      cast.record = record;
      return;
    }
    self.timing = timingOf(record.timeoutMs);
    const part =
      record.state === 'electing'
        ? new Candidate(self, nowMs)
        : record.primary.name === self.options.name
          ? new Leader(self, record, nowMs)
          : new Follower(self, nowMs);
    this.cast = { part, record, sinceMs: nowMs };
    if (cast) this.beat.restart(nowMs);
  }

  private play(turn: Turn): Stance {
    const { cast, self } = this;
    if (self.restoration.loading) return self.restoration.standBy(turn);
    if (this.outside) return this.outside;
    if (cast?.record.state === 'electing' && cast.part.kind === 'candidate') return cast.part.decide(turn, cast.record);
    if (cast?.record.state === 'serving' && cast.part.kind !== 'candidate') return cast.part.decide(turn, cast.record);
    return self.awaitRecord(turn);
  }

  /** A demotion disconnects the clients. Those that have come back go again once there is a new primary to find. */
  private releaseClients(turn: Turn, movingOn: boolean): void {
    const { redis, restoration, timing } = this.self;
    // A backup's loader is a client too.
    if (restoration.loading) return;
    if (!redis.view) this.clientsSinceMs = null;
    else if (redis.view.role === 'primary') this.clientsSinceMs = turn.nowMs;
    else if (this.clientsSinceMs !== null && (movingOn || turn.passed(this.clientsSinceMs + timing.heartbeatMs))) {
      this.clientsSinceMs = null;
      turn.act({ kind: 'disconnectClients', reason: 'disconnecting clients, so that they look for the new primary' });
    }
  }
}

/** The primary has just been promoted, or has just begun to take writes. */
function isAdvance({ heartbeat: before }: Stance, { heartbeat: now }: Stance): boolean {
  return now !== undefined && (!before || (now.writable && !before.writable));
}
