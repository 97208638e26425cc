import {
  isParked,
  sameEndpoint,
  sameUsers,
  matchesDesired,
  type FailureCause,
  type DesiredRedisState,
  type RedisView,
} from '../model/redis.ts';
import type { Turn } from './step.ts';

/** How soon a Redis that gave no view, or that did not take a command, is tried again. */
const RETRY_MS = 50;

function sameDesiredState(a: DesiredRedisState, b: DesiredRedisState): boolean {
  if (a.kind === 'replica' && b.kind === 'replica') return a.user === b.user && sameEndpoint(a.upstream, b.upstream);
  if (a.kind === 'primary' && b.kind === 'primary') {
    const sameSource = b.source ? sameEndpoint(a.source ?? null, b.source) : !a.source;
    const samePause = a.pauseMs === b.pauseMs && a.trial === b.trial;
    return sameSource && samePause && a.minReplicas === b.minReplicas && sameUsers(a.users, b.users);
  }
  return a.kind === 'parked' && b.kind === 'parked' && a.newId === b.newId;
}

/** What a member knows of the Redis beside it, and what it has asked of it. */
export class OwnRedis {
  view: RedisView | null = null;
  /** Why Redis is certainly not running, if so. */
  down: string | null = null;
  /** Why the last commands did not all succeed, if so. */
  refusal: string | null = null;
  /** Why the last answer held no view, if so. */
  failure: FailureCause | null = null;

  /** False from Redis's end until there is word of another. */
  private mayAnswer = true;
  private seq = 0;
  private answeredSeq = 0;
  private viewSeq = 0;
  private askedAtMs = -Infinity;
  private steered: { desired: DesiredRedisState; seq: number; atMs: number; failed: boolean } | null = null;
  /** Since when Redis has owed a view. */
  private owedSinceMs = Infinity;

  /** The desired state last asked for. */
  get desired(): DesiredRedisState | null {
    return this.steered?.desired ?? null;
  }

  /** The view, if it was taken after the last command. Only such a view says how Redis stands from now on. */
  get settled(): RedisView | null {
    return this.steered && !this.steered.failed && this.viewSeq >= this.steered.seq ? this.view : null;
  }

  /** Redis has yet to answer the last command. */
  get changing(): boolean {
    return this.steered !== null && this.answeredSeq < this.steered.seq;
  }

  /** Redis is parked and has loaded, so its data is final. */
  get parked(): boolean {
    const view = this.settled;
    return view !== null && this.desired?.kind === 'parked' && isParked(view) && !view.loading;
  }

  /** Redis runs and may serve its clients, but turns the agent away. */
  get lockedOut(): boolean {
    return this.failure !== null && this.failure !== 'busy' && this.failure !== 'silent';
  }

  silentFor(turn: Turn, durationMs: number): boolean {
    return turn.passed(this.owedSinceMs + durationMs);
  }

  onView(seq: number, view: RedisView, refused: string | null): void {
    if (view.runId !== this.view?.runId) this.steered = this.refusal = null;
    if (seq === this.steered?.seq || !this.steered) this.refusal = refused;
    this.view = view;
    this.down = this.failure = null;
    this.mayAnswer = true;
    this.viewSeq = seq;
    this.answeredSeq = Math.max(this.answeredSeq, seq);
    this.owedSinceMs = this.answeredSeq < this.seq ? this.askedAtMs : Infinity;
  }

  onFailed(seq: number, reason: string, cause: FailureCause): void {
    this.answeredSeq = Math.max(this.answeredSeq, seq);
    // A full Redis hangs up as it says so, and the agent does not always get to read that.
    if (this.failure !== 'full' || cause !== 'refused') [this.refusal, this.failure] = [reason, cause];
    this.down = null;
    if (this.steered) this.steered.failed = true;
  }

  onDown(reason: string): void {
    this.view = this.steered = this.refusal = this.failure = null;
    this.down = reason;
    this.mayAnswer = false;
    this.answeredSeq = this.seq;
    this.owedSinceMs = Infinity;
  }

  onUp(): void {
    this.mayAnswer = true;
  }

  /** Somebody else has been steering. */
  forgetDesiredState(): void {
    this.steered = null;
  }

  /** Steers when the wish has changed and, if `repair` is set, also when Redis has strayed from it. */
  steer(turn: Turn, desired: DesiredRedisState, reason: string, repair: boolean): void {
    const { view, steered } = this;
    if (!view) return;
    if (steered && sameDesiredState(steered.desired, desired)) {
      if (this.changing) return;
      const strayed = repair && !matchesDesired(view, desired);
      // A loading Redis has taken all that it can.
      const due = steered.failed || (!view.loading && (strayed || this.refusal !== null));
      if (!due || !turn.passed(steered.atMs + RETRY_MS)) return;
      if (strayed && this.refusal === null) reason = `undoing a change made to Redis from outside; ${reason}`;
    }
    const seq = this.ask(turn);
    this.steered = { desired, seq, atMs: turn.nowMs, failed: false };
    turn.act({ kind: 'steer', seq, runId: view.runId, desired, reason });
  }

  /** Looks now, unless an answer is on its way. */
  look(turn: Turn): void {
    if (this.answeredSeq >= this.seq) turn.act({ kind: 'poll', seq: this.ask(turn) });
  }

  /** Looks now, unless Redis was asked just before. */
  refresh(turn: Turn, withinMs: number): void {
    if (turn.nowMs >= this.askedAtMs + withinMs) this.look(turn);
  }

  /** Looks often while something is awaited: every millisecond at first, and more rarely the longer it takes. */
  watch(turn: Turn, sinceMs: number): void {
    this.poll(turn, Math.max(1, (this.askedAtMs - sinceMs) / 2));
  }

  /** Looks again and again, at a steady pace. */
  poll(turn: Turn, intervalMs: number): void {
    if (this.answeredSeq >= this.seq && turn.passed(this.askedAtMs + intervalMs)) this.look(turn);
  }

  /** Keeps trying a Redis of which there is no view. */
  seek(turn: Turn): void {
    if (this.view || !this.mayAnswer || this.answeredSeq < this.seq) return;
    if (turn.passed(this.askedAtMs + RETRY_MS)) this.look(turn);
  }

  private ask(turn: Turn): number {
    this.askedAtMs = turn.nowMs;
    this.owedSinceMs = Math.min(this.owedSinceMs, turn.nowMs);
    return ++this.seq;
  }
}
