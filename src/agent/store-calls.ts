import type { Store } from '../adapters/store/store.ts';
import { describeError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import type { Observation } from '../core/io.ts';
import { votersOf, type GroupRecord, type StoredRecord } from '../core/model/record.ts';
import type { MemberStatus } from '../core/model/status.ts';
import type { StoreCall } from '../features/feature.ts';

export interface StoreCallsOptions {
  readonly store: Store;
  readonly log: Logger;
  readonly observe: (observation: Observation) => void;
  readonly onCall: (call: StoreCall) => void;
}

/**
 * Makes the core's calls to the store, and turns the answers into observations. The core logs failed reads and writes.
 * It is not told why a watch broke, so that is logged here.
 */
export class StoreCalls {
  private readonly watching = new AbortController();
  /** Until a read has worked, a broken watch is not logged: the core already reports the same failure for its reads. */
  private hasRead = false;
  private isWatchFailing = false;

  constructor(private readonly options: StoreCallsOptions) {}

  watch(): void {
    this.options.store.watch(
      (stored) => this.onWatched(stored),
      (error) => this.onWatchFailed(error),
      this.watching.signal,
    );
  }

  read(): void {
    const { store, observe } = this.options;
    this.timed('read', store.read()).then(
      (stored) => {
        this.hasRead = true;
        observe({ kind: 'read', stored });
      },
      (error: unknown) => observe({ kind: 'readFailed', reason: describeError(error) }),
    );
  }

  write(record: GroupRecord, version: string | null): void {
    const { store, observe } = this.options;
    this.timed('write', store.compareAndSet(record, version)).then(
      (written) => observe(written === null ? { kind: 'writeRejected' } : { kind: 'written', version: written }),
      (error: unknown) => observe({ kind: 'writeInDoubt', reason: describeError(error) }),
    );
  }

  close(): void {
    this.watching.abort();
    this.options.store.close();
  }

  private onWatched(stored: StoredRecord): void {
    const { store, log, observe } = this.options;
    observe({ kind: 'watched', stored });
    if (this.isWatchFailing) log.info(`Watching ${store.description} again.`);
    this.isWatchFailing = false;
  }

  private onWatchFailed(error: unknown): void {
    const { log, observe, onCall } = this.options;
    onCall({ kind: 'failed', operation: 'watch' });
    observe({ kind: 'watchFailed' });
    if (this.isWatchFailing || !this.hasRead) return;
    this.isWatchFailing = true;
    log.warn(`Cannot watch the record: ${describeError(error)}`);
  }

  private timed<T>(operation: 'read' | 'write', call: Promise<T>): Promise<T> {
    const { onCall } = this.options;
    const startedAtMs = performance.now();
    call.then(
      () => onCall({ kind: 'answered', operation, durationMs: performance.now() - startedAtMs }),
      () => onCall({ kind: 'failed', operation }),
    );
    return call;
  }
}

/** Whether clients' writes wait for the store, or soon may: for an election, a slow lease or a handover. */
export function dependsOnStore({ primary, record, members }: MemberStatus): boolean {
  if (!record || (!primary && !(record.standby && record.state === 'serving'))) return true;
  const hasSlowLease = record.members.length > 1 && votersOf(record).length === 0;
  return hasSlowLease || members.some(({ stopping, reachable }) => stopping && reachable);
}
