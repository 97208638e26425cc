import type { GroupRecord, StoredRecord } from '../../core/model/record.ts';

/**
 * Holds one group's record. Every call ends within a bounded time. A failure is a `UserError` that names the cause
 * and the remedy, and never a secret.
 */
export interface Store {
  /** Where the record is, for messages: "the Lease default/redis". */
  readonly description: string;
  /** Set in Kubernetes, where a restore into another namespace copies the record. */
  readonly namespace?: string;

  /** A consistent read. Only a definite "not found" gives a null record; a damaged or newer record is an error. */
  read(): Promise<StoredRecord>;

  /**
   * Writes the record if the store still has `version` (null: if it has no record), and gives the new version.
   * Null means that it definitely lost. After an error, the write may or may not have landed, or land later.
   */
  compareAndSet(record: GroupRecord, version: string | null): Promise<string | null>;

  /**
   * Reports the present snapshot and each change until aborted, and reconnects by itself after each error.
   */
  watch(
    onSnapshot: (snapshot: StoredRecord) => void,
    onError: (error: unknown) => void,
    signal: AbortSignal,
    ignored?: () => Promise<void>,
  ): void;

  close(): void;
}
