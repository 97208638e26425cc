const MAX_KEYS = 256;

/** Keeps a message that recurs from flooding the log. */
export class Repeats {
  private readonly lastAtMs = new Map<string, number>();

  constructor(private readonly quietMs = 60_000) {}

  /** True for the first of its kind, and again once per quiet period. */
  isNews(key: string, nowMs = performance.now()): boolean {
    if (nowMs - (this.lastAtMs.get(key) ?? -Infinity) < this.quietMs) return false;
    this.lastAtMs.delete(key);
    this.lastAtMs.set(key, nowMs);
    if (this.lastAtMs.size > MAX_KEYS) this.lastAtMs.delete(this.lastAtMs.keys().next().value as string);
    return true;
  }

  clear(): void {
    this.lastAtMs.clear();
  }
}
