import { hasReached, type Position } from '../model/position.ts';
import { memberOf, votersOf, type Cause, type ServingRecord } from '../model/record.ts';
import { FENCED } from '../model/redis.ts';
import type { Report } from '../model/report.ts';
import { countTooOld } from '../model/server-versions.ts';
import { isWilling, type Situation } from '../state/member-state.ts';
import { answered } from '../model/transitions.ts';
import type { Turn } from '../state/step.ts';
import { Workers } from './workers.ts';

export interface Resignation {
  readonly cause: Cause;
  readonly reason: string;
  readonly target: string | null;
  /** The last write before the pause or the fence. It holds if Redis is seen parked by `untilMs`. */
  readonly paused: { readonly position: Position; readonly untilMs: number } | null;
}

type Motive = Pick<Resignation, 'cause' | 'reason'>;

type Stage =
  | { readonly kind: 'idle' }
  | { readonly kind: 'waiting'; readonly sinceMs: number }
  /** A job may come between a look and the pause, so a trial pause counts the workers again. `sinceMs` is the wait's. */
  | { readonly kind: 'trying'; readonly sinceMs: number }
  | { readonly kind: 'pausing'; readonly sinceMs: number; readonly target: string; mark: Mark | null }
  /** A stopping primary whose replicas are far behind is fenced for good, and waits for the first that has all. */
  | { readonly kind: 'draining'; mark: Mark | null };

/** The last write before the pause or the fence, and when the primary announced it. */
interface Mark {
  readonly position: Position;
  readonly atMs: number;
}

/** After a handover of its own accord has failed, the primary leaves its clients in peace for this many timeouts. */
const RETRY_TIMEOUTS = 10;
/** A stopping primary keeps this many timeouts of its stop timeout for resigning. */
const RESERVE_TIMEOUTS = 2;

/** A planned move: wait for the store and the workers, pause writes, let a target catch up, and only then resign. */
export class Handover {
  private stage: Stage = { kind: 'idle' };
  private readonly workers: Workers;
  private gaveUpAtMs = -Infinity;
  private refusal: { readonly id: string; readonly reason: string } | null = null;

  constructor(
    private readonly self: Situation,
    private readonly sinceMs: number,
  ) {
    this.workers = new Workers(self);
  }

  get pauseMs(): number {
    return this.stage.kind === 'pausing' || this.isTrial ? 2 * this.self.timing.timeoutMs : 0;
  }

  get isTrial(): boolean {
    return this.stage.kind === 'trying';
  }

  get isDraining(): boolean {
    return this.stage.kind === 'draining';
  }

  get pauseReason(): string | null {
    if (this.isTrial) return 'holding writes for an instant, to see that no worker has a job';
    return this.stage.kind === 'pausing' ? 'pausing writes for a handover' : null;
  }

  get awaits(): number | null {
    return 'mark' in this.stage ? (this.stage.mark?.position.offset ?? null) : null;
  }

  advance(turn: Turn, record: ServingRecord): Resignation | null {
    const { request, ledger, timing } = this.self;
    if (this.pauseMs === 0) this.workers.count(turn);
    if (request && request.id === this.refusal?.id && request.kind === 'switchover') {
      ledger.propose(turn, answered(record, false, this.refusal.reason), `no switchover: ${this.refusal.reason}`);
    }
    const moves = request?.kind === 'switchover' || request?.kind === 'failover';
    const asked = moves && request.id !== this.refusal?.id && !this.self.stopping ? request : null;
    const successors = asked || this.mayWantTo(record) ? this.successors(turn, record) : [];
    const motive = this.motive(turn, record, asked !== null, successors[0]);
    const wanted = this.stage.kind === 'pausing' ? this.stage.target : asked?.to;
    const target = wanted ? successors.find((report) => report.name === wanted) : successors[0];
    if (motive && this.self.stopping) {
      const mustDrain = this.self.isOutOfTime(turn) || !this.hasProspect(turn, record, null);
      if (mustDrain && this.stage.kind !== 'draining') this.stage = { kind: 'draining', mark: null };
      if (this.stage.kind === 'draining') return this.drain(turn, record, this.stage, motive, successors);
    }
    if (motive && target) return this.proceed(turn, motive, target, successors.length > 1);
    if (asked && (!this.hasProspect(turn, record, asked.to) || turn.passed(asked.seenAtMs + timing.timeoutMs))) {
      this.refusal = { id: asked.id, reason: this.whyNot(turn, record, wanted ?? null) };
      turn.passed(turn.nowMs + 1);
    }
    this.stage = { kind: 'idle' };
    return null;
  }

  private get takesWrites(): boolean {
    const { desired } = this.self.redis;
    return desired?.kind === 'primary' && desired.minReplicas < FENCED;
  }

  /** False in the ordinary run of things, which spares every turn the search for a successor. */
  private mayWantTo(record: ServingRecord): boolean {
    const { stopping, unfit, priority, peers } = this.self;
    const outranked = record.roster.some(({ name }) => (peers.last(name)?.report.priority ?? 0) > priority);
    return stopping || unfit !== null || outranked;
  }

  private motive(turn: Turn, record: ServingRecord, asked: boolean, best: Report | undefined): Motive | null {
    const { name, priority } = this.self.options;
    const { timeoutMs } = this.self.timing;
    if (this.self.stopping) return { cause: 'stop', reason: `${name} is stopping` };
    if (asked) return { cause: 'switchover', reason: 'a switchover was asked for' };
    if (!best) return null;
    if (this.takesWrites && !turn.passed(this.gaveUpAtMs + RETRY_TIMEOUTS * timeoutMs)) return null;
    if (priority === 0) return { cause: 'priority', reason: `${name} has priority 0` };
    if (this.self.maintenance) return { cause: 'maintenance', reason: `${name} is going into maintenance` };
    if (record.paused || best.unfit !== null) return null;
    const { unfit } = this.self;
    // A sidecar that has just started is unfit until its health hook has run once.
    if (unfit !== null && turn.passed(this.self.startedAtMs + 2 * timeoutMs)) {
      return { cause: 'unfit', reason: `${name} is unfit: ${unfit}` };
    }
    const cause = record.history.at(-1)?.cause;
    const chosenByHand = cause === 'switchover' || cause === 'forced';
    const isNewer = countTooOld([this.self.redis.view?.server], best.redis?.server) > 0;
    if (best.priority <= priority || chosenByHand || isNewer || !turn.passed(this.sinceMs + timeoutMs)) return null;
    return { cause: 'priority', reason: `${best.name} has a higher priority than ${name}` };
  }

  private proceed(turn: Turn, motive: Motive, target: Report, hasChoice: boolean): Resignation | null {
    if (this.stage.kind === 'pausing') return this.letCatchUp(turn, this.stage, motive, target);
    if (this.isTrial && this.self.redis.changing) return null;
    const sinceMs = 'sinceMs' in this.stage ? this.stage.sinceMs : turn.nowMs;
    const { stoppingSinceMs, timing } = this.self;
    // Members that are stopped together get their signals moments apart, and one of them would only hand over again.
    const mayBegin =
      stoppingSinceMs === null
        ? this.storeAnswers(turn, sinceMs)
        : !hasChoice || turn.passed(stoppingSinceMs + timing.overdueMs);
    const workers = this.takesWrites ? this.workers.state(turn, sinceMs) : 'ignored';
    if (workers === 'busy') this.workers.watch(turn, sinceMs);
    if (workers === 'busy' || !mayBegin) this.stage = { kind: 'waiting', sinceMs };
    else if (workers === 'idle' && !this.isTrial) this.stage = { kind: 'trying', sinceMs };
    else this.stage = { kind: 'pausing', sinceMs: turn.nowMs, target: target.name, mark: null };
    return null;
  }

  /** A primary that parked and then could not resign would be an outage. */
  private storeAnswers(turn: Turn, sinceMs: number): boolean {
    const { ledger, timing } = this.self;
    const answered = ledger.readAtMs >= sinceMs;
    const isStale = !answered || turn.nowMs > ledger.readAtMs + timing.heartbeatMs;
    if (isStale && ledger.failure === null) ledger.read(turn);
    return answered && ledger.canWrite;
  }

  private letCatchUp(
    turn: Turn,
    stage: Stage & { kind: 'pausing' },
    motive: Motive,
    target: Report,
  ): Resignation | null {
    const { redis, data, timing } = this.self;
    const holdsWrites = redis.desired?.kind === 'primary' && redis.desired.pauseMs > 0 && redis.refusal === null;
    if (holdsWrites && redis.settled) stage.mark ??= { position: data.dataState.position, atMs: turn.nowMs };
    if (stage.mark && confirms(target, stage.mark)) {
      const paused = { position: stage.mark.position, untilMs: stage.sinceMs + 1.5 * timing.timeoutMs };
      return { ...motive, target: target.name, paused };
    }
    if (!turn.passed(stage.sinceMs + timing.timeoutMs)) return null;
    if (this.self.stopping) this.stage = { kind: 'draining', mark: null };
    else {
      const reason = `${target.name} did not catch up within ${timing.timeoutMs} ms`;
      if (this.self.request) this.refusal = { id: this.self.request.id, reason };
      turn.act({ kind: 'note', level: 'warn', reason: `resuming writes: ${reason}` });
      this.gaveUpAtMs = turn.nowMs;
      this.stage = { kind: 'idle' };
    }
    return null;
  }

  private drain(
    turn: Turn,
    record: ServingRecord,
    stage: Stage & { kind: 'draining' },
    motive: Motive,
    successors: readonly Report[],
  ): Resignation | null {
    const { options, redis, data, peers, timing, stoppingSinceMs } = this.self;
    const isFenced = !this.takesWrites && redis.settled?.minReplicas === FENCED;
    if (isFenced) stage.mark ??= { position: data.dataState.position, atMs: turn.nowMs };
    const { mark } = stage;
    // A Redis that is silent may only be busy, and one that is down may be back in time.
    const reports = record.members.flatMap(({ name }) => peers.recent(name, record, turn.nowMs) ?? []);
    const fed = reports.filter((report) => !report.stopping && report.redis?.dataState.kind !== 'foreign');
    // A member that may not be primary can still keep the writes.
    const takers = fed.some(isWilling) ? successors : fed;
    const taker = mark && takers.find((report) => confirms(report, mark));
    const feedingMs = Math.max(options.stopTimeoutMs / 2, options.stopTimeoutMs - RESERVE_TIMEOUTS * timing.timeoutMs);
    if (!taker && fed.length > 0 && !turn.passed((stoppingSinceMs ?? 0) + feedingMs)) return null;
    const target = taker && isWilling(taker) ? taker.name : null;
    return { ...motive, target, paused: mark && { position: mark.position, untilMs: Infinity } };
  }

  /** The voters that could take over, best first. */
  private successors(turn: Turn, record: ServingRecord): Report[] {
    const reports: Report[] = [];
    for (const voter of votersOf(record)) {
      const report = this.self.peers.current(voter.name, record, turn.nowMs);
      if (report?.redis?.runId === voter.runId && report.redis.linked && isWilling(report)) reports.push(report);
    }
    const heardAtMs = (report: Report): number => this.self.peers.last(report.name)?.atMs ?? -Infinity;
    const overdue = (report: Report): number => Number(turn.nowMs - heardAtMs(report) > this.self.timing.overdueMs);
    // A stopping primary comes back with the newer server, if any does.
    const own = this.self.stopping ? [] : [this.self.redis.view?.server];
    const servers = [...own, ...reports.map(({ redis }) => redis?.server)];
    const leavesBehind = (report: Report): number => countTooOld(servers, report.redis?.server);
    return reports.toSorted(
      (a, b) =>
        overdue(a) - overdue(b) ||
        Number(a.unfit !== null) - Number(b.unfit !== null) ||
        leavesBehind(a) - leavesBehind(b) ||
        b.priority - a.priority ||
        // In a rolling restart, the member that was admitted last has been restarted already.
        (this.self.stopping ? reports.indexOf(b) - reports.indexOf(a) : 0) ||
        (a.redis?.lagBytes ?? 0) - (b.redis?.lagBytes ?? 0) ||
        (a.name < b.name ? -1 : 1),
    );
  }

  /** Whether a member that could succeed is on the roster, though it may have yet to catch up. */
  private hasProspect(turn: Turn, record: ServingRecord, name: string | null): boolean {
    return record.roster.some((entry) => {
      const report = this.self.peers.recent(entry.name, record, turn.nowMs);
      return (name === null || name === entry.name) && report?.redis?.runId === entry.runId && isWilling(report);
    });
  }

  private whyNot(turn: Turn, record: ServingRecord, name: string | null): string {
    if (name === null) return 'no replica is caught up and willing to be primary';
    if (!memberOf(record, name)) return `${name} is not a member`;
    const report = this.self.peers.recent(name, record, turn.nowMs);
    if (!report) return `${name} does not answer`;
    if (report.stopping) return `${name} is stopping`;
    return report.priority === 0 ? `${name} has priority 0 or is in maintenance` : `${name} has not caught up`;
  }
}

/** In an idle group, the last report of a member that has since been cut off has the right offset too. */
function confirms({ promise, redis }: Report, mark: Mark): boolean {
  const isAnswer = promise !== null && promise.sentAtMs >= mark.atMs;
  return isAnswer && redis !== null && hasReached(redis.dataState.position, mark.position);
}
