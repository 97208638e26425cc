/** The status with which an API server that is over its limits turns a request away, without having run it. */
export const TOO_MANY_REQUESTS = 429;

/** How often a request that is turned away is sent in all. */
export const THROTTLED_TRIES = 3;

export const THROTTLED_REMEDY =
  "The API server's Priority and Fairness limits turn this identity away. Give it a FlowSchema: see docs/platforms.md.";

/** API Priority and Fairness asks for 1 to 32 seconds. A proxy that asks for more gets no more. */
const LONGEST_WAIT_MS = 32_000;
export const SHORTEST_WAIT_MS = 1000;

/** The wait that a server has asked of this client, with the header Retry-After of its last 429. */
export class RetryAfter {
  private refusedAtMs = -Infinity;
  private waitMs = 0;

  /** The header has seconds or a date. A 429 with neither asks for the shortest wait. */
  onRefusal(header = ''): void {
    const askedMs = /^\d*$/.test(header) ? Number(header) * 1000 : Date.parse(header) - Date.now();
    this.refusedAtMs = performance.now();
    this.waitMs = Math.min(Math.max(askedMs || 0, SHORTEST_WAIT_MS), LONGEST_WAIT_MS);
  }

  /** What is left of the wait, if that may last `atMostMs` in all. */
  leftMs(atMostMs = Infinity): number {
    return Math.max(0, this.refusedAtMs + Math.min(this.waitMs, atMostMs) - performance.now());
  }
}
