import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import type { StoredRecord } from '../core/model/record.ts';

/** The least time between two rounds, so that a server which ends each watch at once is not flooded. */
const MIN_ROUND_MS = 250;

/** Reports the present snapshot, then follows changes for a bounded time. */
export type Round<T> = (report: (snapshot: T) => void, signal: AbortSignal) => Promise<void>;

/** A store's watches. Each repeats a round, with backoff after an error, until it is aborted or the store closes. */
export class Watches<T extends { readonly version: string | null } = StoredRecord> {
  private readonly closed = new AbortController();

  constructor(private readonly round: Round<T>) {}

  start(onSnapshot: (snapshot: T) => void, onError: (error: unknown) => void, cancel: AbortSignal): void {
    const signal = AbortSignal.any([cancel, this.closed.signal]);
    let reported: T | null = null;

    const report = (snapshot: T): void => {
      if (signal.aborted || snapshot.version === reported?.version) return;
      reported = snapshot;
      onSnapshot(snapshot);
    };
    const onFailedAttempt = ({ error }: { error: Error }): void => {
      // The next snapshot is reported even if it is the same, as that is how the caller learns that the store is back.
      reported = null;
      if (!signal.aborted) onError(error);
    };
    const backoff = { retries: Infinity, minTimeout: 100, maxTimeout: 2000, randomize: true, signal, onFailedAttempt };

    const follow = async (): Promise<void> => {
      while (!signal.aborted) {
        const startedMs = performance.now();
        // p-retry gives up on a TypeError, which onError has then been told of. A watch never gives up.
        await pRetry(() => this.round(report, signal), backoff).catch(() => {});
        const restMs = startedMs + MIN_ROUND_MS - performance.now();
        if (restMs > 0) await sleep(restMs, undefined, { signal }).catch(() => {});
      }
    };
    void follow();
  }

  close(): void {
    this.closed.abort();
  }
}
