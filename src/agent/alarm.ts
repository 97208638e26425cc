const MAX_SLEEP_MS = 60_000;

/**
 * A timer that is set to a point in time. Setting it to the same time again costs nothing. It keeps no process alive.
 */
export class Alarm {
  private atMs: number | null = null;
  private timer: NodeJS.Timeout | undefined;

  constructor(private readonly onRing: () => void) {}

  /** `atMs` is on the clock of `performance.now()`. The alarm rings after a minute at the latest. */
  set(atMs: number): void {
    if (atMs === this.atMs) return;
    this.clear();
    this.atMs = atMs;
    const sleepMs = Math.max(0, Math.ceil(atMs - performance.now()));
    this.timer = setTimeout(this.ring, Math.min(MAX_SLEEP_MS, sleepMs)).unref();
  }

  clear(): void {
    clearTimeout(this.timer);
    this.atMs = null;
  }

  private readonly ring = (): void => {
    this.atMs = null;
    this.onRing();
  };
}
