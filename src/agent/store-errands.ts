import { describeError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import type { Observation } from '../core/io.ts';
import type { GroupRecord } from '../core/model/record.ts';
import type { Store } from '../adapters/store/store.ts';

/** Turns the store's answers into observations. The core reports failed reads and writes, but not why a watch broke. */
export class StoreErrands {
  private readonly watching = new AbortController();
  /** Until a read has worked, the core is reporting the same failure. */
  private hasRead = false;
  private watchFailing = false;

  constructor(
    private readonly store: Store,
    private readonly observe: (observation: Observation) => void,
    private readonly log: Logger,
  ) {}

  watch(): void {
    this.store.watch(
      (snapshot) => {
        this.observe({ kind: 'watched', stored: snapshot });
        if (this.watchFailing) this.log.info(`Watching ${this.store.description} again.`);
        this.watchFailing = false;
      },
      (error) => {
        this.observe({ kind: 'watchFailed' });
        if (this.watchFailing || !this.hasRead) return;
        this.watchFailing = true;
        this.log.warn(`Cannot watch the record: ${describeError(error)}`);
      },
      this.watching.signal,
    );
  }

  read(): void {
    this.store.read().then(
      (snapshot) => {
        this.hasRead = true;
        this.observe({ kind: 'read', stored: snapshot });
      },
      (error: unknown) => this.observe({ kind: 'readFailed', reason: describeError(error) }),
    );
  }

  write(record: GroupRecord, version: string | null): void {
    this.store.compareAndSet(record, version).then(
      (written) => this.observe(written === null ? { kind: 'writeLost' } : { kind: 'written', version: written }),
      (error: unknown) => this.observe({ kind: 'writeFailed', reason: describeError(error) }),
    );
  }

  close(): void {
    this.watching.abort();
    this.store.close();
  }
}
