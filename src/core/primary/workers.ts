import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { WORKER_TIMING } from '../timing.ts';

interface BlockedCount {
  readonly blocked: number;
  readonly atMs: number;
}

const NONE: BlockedCount = { blocked: 0, atMs: -Infinity };

/**
 * Finds the moment at which a pause harms no queue worker. A worker in the middle of a job may drop the job or exit when
 * its connection closes. A worker that waits for a job is a blocked client, and no job can reach it while writes are
 * paused. So the moment is right when as many clients are blocked as at any time lately.
 *
 * Each `sinceMs` is the start of the present wait for that moment.
 */
export class Workers {
  /** The present count, with the time of its last change. */
  private last = NONE;
  private highest = NONE;
  /** The highest count that has held steady during the last wait. */
  private highestSteady = NONE;
  private lastJob = { blockingCalls: 0, atMs: -Infinity };

  constructor(private readonly state: Needs<'redis' | 'timing' | 'stop'>) {}

  /** Must not be called while commands are held. In a pause, Redis counts each writer that it holds as blocked too. */
  count({ nowMs }: Step): void {
    const view = this.state.redis.settledView;
    if (!view) return;
    const { blockedClients: blocked, blockingCalls } = view;
    if (blockingCalls !== this.lastJob.blockingCalls) this.lastJob = { blockingCalls, atMs: nowMs };
    if (blocked !== this.last.blocked) this.last = { blocked, atMs: nowMs };
    const isForgotten = nowMs > this.highest.atMs + WORKER_TIMING.memoryMs;
    if (blocked >= this.highest.blocked || isForgotten) this.highest = { blocked, atMs: nowMs };
  }

  /** Call it in each step of the wait for as long as the workers are busy. */
  countClosely(step: Step, sinceMs: number): void {
    const { blocked } = this.last;
    const isHighest = this.highestSteady.atMs < sinceMs || blocked > this.highestSteady.blocked;
    if (isHighest && this.isSteady(step, sinceMs)) this.highestSteady = { blocked, atMs: step.nowMs };
    this.state.redis.pollEvery(step, WORKER_TIMING.pollMs);
  }

  /** `ignored`: there are no workers, or the wait has run out. */
  judge(step: Step, sinceMs: number): 'busy' | 'idle' | 'ignored' {
    const { redis, timing, stop } = this.state;
    const waitMs = timing.workerWaitMs;
    const endsAtMs = Math.min(sinceMs + waitMs, stop.deadlines.workersMs);
    if (this.highest.blocked === 0 || step.hasPassed(endsAtMs)) return 'ignored';
    // The usual polls are rare, and each may have missed a worker. So the first sixth of the wait is only for counting.
    if (!step.hasPassed(sinceMs + waitMs / 6) || !this.isSteady(step, sinceMs)) return 'busy';
    // A busy queue is never quiet, so the quiet time that is asked for falls to nothing over two thirds of the wait.
    const wantedQuietMs = WORKER_TIMING.quietMs * (1 - (1.5 * (step.nowMs - sinceMs)) / waitMs);
    if (this.quietForMs(step) < wantedQuietMs) return 'busy';
    // The highest count may never come back: a worker has left, or WAIT blocked a client for an instant.
    const wanted = step.hasPassed(sinceMs + waitMs / 2) ? this.highestSteady : this.highest;
    return (redis.settledView?.blockedClients ?? 0) >= wanted.blocked ? 'idle' : 'busy';
  }

  /** The time since a worker last got a job. `count` does not run during a trial pause, so the view may show a newer job. */
  private quietForMs({ nowMs }: Step): number {
    return this.state.redis.settledView?.blockingCalls === this.lastJob.blockingCalls ? nowMs - this.lastJob.atMs : 0;
  }

  private isSteady(step: Step, sinceMs: number): boolean {
    return step.nowMs >= Math.max(sinceMs, this.last.atMs) + WORKER_TIMING.steadyMs;
  }
}
