import { setTimeout as sleep } from 'node:timers/promises';
import type { StoredRecord } from '../core/model/record.ts';
import { keepTrying, type Backoff } from './retry.ts';

const BACKOFF: Backoff = { firstMs: 100, longestMs: 2000, jitter: true };
/** The least time between the starts of two rounds, so that a server which ends each watch at once is not flooded. */
const MIN_ROUND_MS = 250;

/** One round of a watch: reports the present value, and then each change for a bounded time. */
type WatchRound<T> = (report: (value: T) => void, signal: AbortSignal) => Promise<void>;

/** The watches on one value. Each repeats its round, with backoff after an error, until it is aborted or all are closed. */
export class Watches<T extends { readonly version: string | null } = StoredRecord> {
  private readonly closed = new AbortController();

  constructor(private readonly round: WatchRound<T>) {}

  start(onValue: (value: T) => void, onError: (error: unknown) => void, cancel: AbortSignal): void {
    const signal = AbortSignal.any([cancel, this.closed.signal]);
    let reported: T | null = null;

    const report = (value: T): void => {
      if (signal.aborted || value.version === reported?.version) return;
      reported = value;
      onValue(value);
    };
    const reportError = (error: unknown): void => {
      // The next value is reported even if it is unchanged, because that tells the caller that the server is back.
      reported = null;
      onError(error);
    };
    const repeatRounds = async (): Promise<void> => {
      while (!signal.aborted) {
        const startedMs = performance.now();
        await keepTrying(() => this.round(report, signal), { backoff: BACKOFF, signal, onError: reportError });
        const pauseMs = startedMs + MIN_ROUND_MS - performance.now();
        if (pauseMs > 0) await sleep(pauseMs, undefined, { signal }).catch(() => {});
      }
    };
    void repeatRounds();
  }

  close(): void {
    this.closed.abort();
  }
}
