import type { Situation } from './situation.ts';
import type { Turn } from './turn.ts';

/** The most clients that were blocked at once count for this long. */
const MEMORY_MS = 30_000;
/** Writes go on meanwhile, so the wait costs the applications nothing. */
const LONGEST_WAIT_MS = 3000;
const POLL_MS = 5;

/**
 * Finds the moment at which a pause harms no queue worker. One that is in the middle of a job may drop it or exit when
 * its connection closes. One that waits for a job is a blocked client, and no job can reach it while writes are paused.
 */
export class Workers {
  private most = { blocked: 0, atMs: -Infinity };

  constructor(private readonly self: Situation) {}

  /** Must not be called during a pause, when Redis counts each writer that it holds as blocked too. */
  count({ nowMs }: Turn): void {
    const blocked = this.self.redis.settled?.blockedClients;
    if (blocked === undefined) return;
    if (blocked >= this.most.blocked || nowMs > this.most.atMs + MEMORY_MS) this.most = { blocked, atMs: nowMs };
  }

  /** `ignored`: there are none, or the wait that began at `sinceMs` has run out. */
  state(turn: Turn, sinceMs: number): 'busy' | 'idle' | 'ignored' {
    const { redis, options, timing, stoppingSinceMs } = this.self;
    // A forced failover gives a handover 3 T, and a stopping primary needs the rest of its time too.
    const longestMs = Math.min(LONGEST_WAIT_MS, 1.5 * timing.timeoutMs);
    const endsAtMs = Math.min(sinceMs + longestMs, (stoppingSinceMs ?? Infinity) + options.stopTimeoutMs / 4);
    if (this.most.blocked === 0 || turn.passed(endsAtMs)) return 'ignored';
    // The usual looks are rare, and may each have missed a worker. So the first part of the wait only counts them.
    const hasCounted = turn.passed(sinceMs + longestMs / 6);
    return hasCounted && (redis.settled?.blockedClients ?? 0) >= this.most.blocked ? 'idle' : 'busy';
  }

  watch(turn: Turn): void {
    this.self.redis.poll(turn, POLL_MS);
  }
}
