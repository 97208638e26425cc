import type { Situation } from '../state/member-state.ts';
import type { Turn } from '../state/step.ts';

/** The most clients that were blocked at once count for this long. */
const MEMORY_MS = 30_000;
/** Writes go on meanwhile, so the wait costs the applications nothing. */
const LONGEST_WAIT_MS = 3000;
/** A count must hold this long. */
const STEADY_MS = 15;
/**
 * No worker may have got a job for this long: Celery is blocked again at once, and acknowledges a moment later. A busy
 * queue has no such gap, so the demand falls to nothing over the first two thirds of the wait.
 */
const QUIET_MS = 60;
const POLL_MS = 5;

interface Count {
  readonly blocked: number;
  readonly atMs: number;
}

const NONE: Count = { blocked: 0, atMs: -Infinity };

/**
 * Finds the moment at which a pause harms no queue worker. One that is in the middle of a job may drop it or exit when
 * its connection closes. One that waits for a job is a blocked client, and no job can reach it while writes are paused.
 *
 * Each `sinceMs` is the start of the present wait for that moment.
 */
export class Workers {
  /** The present count, with the time of its last change. */
  private last = NONE;
  private most = NONE;
  /** The highest count that has held steady in the last wait. */
  private mostSteady = NONE;
  private lastJob = { blockingCalls: 0, atMs: -Infinity };

  constructor(private readonly self: Situation) {}

  /** Must not be called during a pause, when Redis counts each writer that it holds as blocked too. */
  count({ nowMs }: Turn): void {
    if (!this.self.redis.settled) return;
    const { blockedClients: blocked, blockingCalls } = this.self.redis.settled;
    if (blockingCalls !== this.lastJob.blockingCalls) this.lastJob = { blockingCalls, atMs: nowMs };
    if (blocked !== this.last.blocked) this.last = { blocked, atMs: nowMs };
    if (blocked >= this.most.blocked || nowMs > this.most.atMs + MEMORY_MS) this.most = { blocked, atMs: nowMs };
  }

  /** Counts closely, for as long as the workers are busy. */
  watch(turn: Turn, sinceMs: number): void {
    const { blocked } = this.last;
    const isHighest = this.mostSteady.atMs < sinceMs || blocked > this.mostSteady.blocked;
    if (isHighest && this.isSteady(turn, sinceMs)) this.mostSteady = { blocked, atMs: turn.nowMs };
    this.self.redis.poll(turn, POLL_MS);
  }

  /** `ignored`: there are none, or the wait has run out. */
  state(turn: Turn, sinceMs: number): 'busy' | 'idle' | 'ignored' {
    const { redis, options, timing, stoppingSinceMs } = this.self;
    // A forced failover gives a handover 3 T, and a stopping primary needs the rest of its time too.
    const longestMs = Math.min(LONGEST_WAIT_MS, 1.5 * timing.timeoutMs);
    const endsAtMs = Math.min(sinceMs + longestMs, (stoppingSinceMs ?? Infinity) + options.stopTimeoutMs / 4);
    if (this.most.blocked === 0 || turn.passed(endsAtMs)) return 'ignored';
    // The usual looks are rare, and may each have missed a worker. So the first part of the wait only counts.
    if (!turn.passed(sinceMs + longestMs / 6) || !this.isSteady(turn, sinceMs)) return 'busy';
    if (this.quietForMs(turn) < QUIET_MS * (1 - (1.5 * (turn.nowMs - sinceMs)) / longestMs)) return 'busy';
    // The highest count may be out of reach: a worker has left, or a client was blocked for an instant by WAIT.
    const wanted = turn.passed(sinceMs + longestMs / 2) ? this.mostSteady : this.most;
    return (redis.settled?.blockedClients ?? 0) >= wanted.blocked ? 'idle' : 'busy';
  }

  /** A job that slipped in before a trial pause has not been counted. */
  private quietForMs({ nowMs }: Turn): number {
    return this.self.redis.settled?.blockingCalls === this.lastJob.blockingCalls ? nowMs - this.lastJob.atMs : 0;
  }

  private isSteady(turn: Turn, sinceMs: number): boolean {
    return turn.nowMs >= Math.max(sinceMs, this.last.atMs) + STEADY_MS;
  }
}
