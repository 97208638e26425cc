import {
  isParked,
  matchesDesired,
  sameDesiredState,
  type DesiredRedisState,
  type FailureCause,
  type RedisView,
} from '../model/redis.ts';
import { REDIS_RETRY_MS } from '../timing.ts';
import type { Step } from './step.ts';

/**
 * What a member knows of the Redis beside it, and what it has asked of it. Each poll and each steering gets a
 * sequence number, so that a view can be told to be from before or after a command.
 */
export class RedisTracker {
  private last: {
    view: RedisView | null;
    downReason: string | null;
    refusal: string | null;
    failure: FailureCause | null;
  } = { view: null, downReason: null, refusal: null, failure: null };

  /** False from the end of one Redis process until the agent has connected to the next. */
  private mayAnswer = true;
  private hasBeenDown = false;
  private first: RedisView | null = null;
  private askedSeq = 0;
  private answeredSeq = 0;
  private viewSeq = 0;
  private askedAtMs = -Infinity;
  private steered: { desired: DesiredRedisState; seq: number; atMs: number; failed: boolean } | null = null;
  /** Since when the agent has been waiting for a view. */
  private waitingSinceMs = Infinity;

  /** What Redis last said of itself. Null before its first answer, and once it is down. */
  get view(): RedisView | null {
    return this.last.view;
  }

  /** What Redis first said of itself to this agent, which had not steered it yet. It may have restarted since. */
  get firstView(): RedisView | null {
    return this.first;
  }

  /** Why Redis is certainly not running, if so. */
  get downReason(): string | null {
    return this.last.downReason;
  }

  /** Why the last commands did not all succeed, if so. */
  get refusal(): string | null {
    return this.last.refusal;
  }

  /** Why the last answer held no view, if so. */
  get failure(): FailureCause | null {
    return this.last.failure;
  }

  /** The state that Redis was last steered to. */
  get desired(): DesiredRedisState | null {
    return this.steered?.desired ?? null;
  }

  /** The view, if it was taken after the last steering. An earlier one may no longer be true. */
  get settledView(): RedisView | null {
    return this.steered && !this.steered.failed && this.viewSeq >= this.steered.seq ? this.view : null;
  }

  /** Redis has yet to answer the last steering. */
  get isChanging(): boolean {
    return this.steered !== null && this.answeredSeq < this.steered.seq;
  }

  /** Redis is parked and has finished loading, so its data no longer changes. */
  get isParked(): boolean {
    const view = this.settledView;
    return view !== null && this.desired?.kind === 'parked' && isParked(view) && !view.loading;
  }

  /** Redis last said that it was loading, or is a new process that has said nothing yet. */
  get mayBeLoading(): boolean {
    return this.view?.loading ?? this.hasBeenDown;
  }

  /** Redis runs and may serve its clients, but turns the agent away. */
  get isLockedOut(): boolean {
    return this.failure !== null && this.failure !== 'busy' && this.failure !== 'silent';
  }

  isSilentFor(step: Step, durationMs: number): boolean {
    return step.hasPassed(this.waitingSinceMs + durationMs);
  }

  private get owesAnswer(): boolean {
    return this.answeredSeq < this.askedSeq;
  }

  onView(seq: number, view: RedisView, refused: string | null): void {
    if (view.runId !== this.view?.runId) this.steered = null;
    const refusal = !this.steered || seq === this.steered.seq ? refused : this.refusal;
    this.last = { view, downReason: null, refusal, failure: null };
    this.first ??= view;
    this.mayAnswer = true;
    this.viewSeq = seq;
    this.answeredSeq = Math.max(this.answeredSeq, seq);
    this.waitingSinceMs = this.owesAnswer ? this.askedAtMs : Infinity;
  }

  onFailed(seq: number, reason: string, cause: FailureCause): void {
    this.answeredSeq = Math.max(this.answeredSeq, seq);
    // A Redis at `maxclients` hangs up right after its error, which can look like any other refusal.
    const isStillFull = this.failure === 'full' && cause === 'refused';
    if (!isStillFull) this.last = { ...this.last, refusal: reason, failure: cause };
    this.last.downReason = null;
    if (this.steered) this.steered.failed = true;
  }

  onDown(reason: string): void {
    this.last = { view: null, downReason: reason, refusal: null, failure: null };
    this.steered = null;
    this.mayAnswer = false;
    this.hasBeenDown = true;
    this.answeredSeq = this.askedSeq;
    this.waitingSinceMs = Infinity;
  }

  onUp(): void {
    this.mayAnswer = true;
  }

  /** For when something else, such as the loader of a backup, has reconfigured Redis. */
  forgetDesiredState(): void {
    this.steered = null;
  }

  /** Steers Redis if the desired state is new or the last try failed. With `repair`, also if Redis has left that state. */
  steer(step: Step, desired: DesiredRedisState, reason: string, repair: boolean): void {
    const { view, steered } = this;
    if (!view) return;
    if (steered && sameDesiredState(steered.desired, desired)) {
      if (this.isChanging) return;
      const hasDrifted = repair && !matchesDesired(view, desired);
      // A loading Redis refuses some of the commands, and would refuse them again.
      const isDue = steered.failed || (!view.loading && (hasDrifted || this.refusal !== null));
      if (!isDue || !step.hasPassed(steered.atMs + REDIS_RETRY_MS)) return;
      if (hasDrifted && this.refusal === null) reason = `undoing a change made to Redis from outside; ${reason}`;
    }
    const seq = this.nextSeq(step);
    this.steered = { desired, seq, atMs: step.nowMs, failed: false };
    step.act({ kind: 'steer', seq, runId: view.runId, desired, reason });
  }

  /** Polls now, unless Redis was asked within `maxAgeMs`. */
  pollIfStale(step: Step, maxAgeMs: number): void {
    if (!this.owesAnswer && step.nowMs >= this.askedAtMs + maxAgeMs) this.poll(step);
  }

  /** Polls at this interval, for as long as each step calls it. */
  pollEvery(step: Step, intervalMs: number): void {
    if (!this.owesAnswer && step.hasPassed(this.askedAtMs + intervalMs)) this.poll(step);
  }

  /** For a change that has been awaited since `sinceMs`. Polls every millisecond at first, and then less and less often. */
  pollClosely(step: Step, sinceMs: number): void {
    this.pollEvery(step, Math.max(1, (this.askedAtMs - sinceMs) / 2));
  }

  /** Polls a Redis that may be running, until it has given its first view. */
  pollUntilUp(step: Step): void {
    if (!this.view && this.mayAnswer) this.pollEvery(step, REDIS_RETRY_MS);
  }

  private poll(step: Step): void {
    step.act({ kind: 'poll', seq: this.nextSeq(step) });
  }

  private nextSeq(step: Step): number {
    this.askedAtMs = step.nowMs;
    this.waitingSinceMs = Math.min(this.waitingSinceMs, step.nowMs);
    return ++this.askedSeq;
  }
}
