const MAX_KEYS = 256;

/** Rate-limits recurring messages, so that they do not flood the log. */
export class LogRateLimiter {
  private readonly lastAtMs = new Map<string, number>();

  constructor(private readonly quietMs = 60_000) {}

  /** Records an occurrence of `key`. Gives true, for "log this one", the first time and then once per quiet period. */
  admit(key: string, nowMs = performance.now()): boolean {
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
