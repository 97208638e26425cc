import type { Turn } from './turn.ts';

/** The most clients that were blocked at once count for this long. */
const MEMORY_MS = 30_000;
/** The usual looks are rare, and may all have come while a worker was busy. */
const LEAST_WATCH_MS = 100;

/**
 * Finds the moment at which a pause harms no queue worker. One that is in the middle of a job may drop it or exit when
 * its connection closes. One that waits for a job is a blocked client, and no job can reach it while writes are paused.
 */
export class Lull {
  private most = { blocked: 0, atMs: -Infinity };

  /** Not to be told during a pause, when Redis counts each writer that it holds as blocked too. */
  note(blocked: number, nowMs: number): void {
    if (blocked >= this.most.blocked || nowMs > this.most.atMs + MEMORY_MS) this.most = { blocked, atMs: nowMs };
  }

  /** Whether every known worker waits for a job. The search began at `sinceMs`. */
  isNow(turn: Turn, blocked: number, sinceMs: number): boolean {
    return this.most.blocked === 0 || (blocked >= this.most.blocked && turn.passed(sinceMs + LEAST_WATCH_MS));
  }
}
