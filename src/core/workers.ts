import type { Situation } from './situation.ts';
import type { Turn } from './turn.ts';

/** The most clients that were blocked at once count for this long. */
const MEMORY_MS = 30_000;
/** The usual looks are rare, and may all have come while a worker was busy. */
const SHORTEST_WAIT_MS = 100;
/** Writes go on meanwhile, so the wait costs the applications nothing. */
const LONGEST_WAIT_MS = 2000;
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

  /** Whether some worker may be in a job, and the wait that began at `sinceMs` has time left. */
  areWorthWaitingFor(turn: Turn, sinceMs: number): boolean {
    const { redis, options, stoppingSinceMs } = this.self;
    // A stopping primary needs the rest of its time for the handover.
    const endsAtMs = Math.min(sinceMs + LONGEST_WAIT_MS, (stoppingSinceMs ?? Infinity) + options.stopTimeoutMs / 4);
    if (this.most.blocked === 0 || turn.passed(endsAtMs)) return false;
    return (redis.settled?.blockedClients ?? 0) < this.most.blocked || !turn.passed(sinceMs + SHORTEST_WAIT_MS);
  }

  watch(turn: Turn): void {
    this.self.redis.poll(turn, POLL_MS);
  }
}
