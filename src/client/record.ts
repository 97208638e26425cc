/** Reads and changes a group's record from outside the core. */
import type { Store } from '../adapters/store/store.ts';
import { UserError } from '../base/errors.ts';
import type { ElectingRecord, GroupRecord, StoredRecord } from '../core/model/record.ts';

const MAX_ATTEMPTS = 20;
/** The record is read at this interval beside the watch, since a watch may miss a change. */
const READ_INTERVAL_MS = 500;

/** The fields that the core leaves to others, or the whole record of a fork. */
type RecordChange =
  | (Partial<Pick<GroupRecord, 'paused' | 'request'> & Record<'redisSettings' | 'restart', object | null>> & {
      forkCheck?: string | undefined;
    })
  | ElectingRecord;

export function requireRecord(store: Store, snapshot: StoredRecord): Extract<StoredRecord, { version: string }> {
  if (snapshot.record) return snapshot;
  throw new UserError(
    `There is no record in ${store.description}.`,
    'Check --store and --group, or start a member to found the group.',
  );
}

/**
 * Changes the record by compare-and-set, and starts again if another write came first. `change` gives null to leave the
 * record as it is. The `renewal` field is never touched, since it is the primary's lease.
 */
export async function updateRecord(
  store: Store,
  change: (record: GroupRecord) => RecordChange | null,
): Promise<GroupRecord> {
  for (let attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
    const { record, version } = requireRecord(store, await store.read());
    const fields = change(record);
    if (!fields) return record;
    const next = { ...record, ...fields, revision: record.revision + 1 };
    if ((await store.compareAndSet(next, version)) !== null) return next;
  }
  throw new UserError(`Others changed ${store.description} ${MAX_ATTEMPTS} times in a row.`, 'Try again.');
}

/** Waits for the first wanted record that is newer than `since`. Gives null if the signal aborts. */
export async function awaitRecord(
  store: Store,
  since: GroupRecord,
  isWanted: (record: GroupRecord) => boolean,
  signal: AbortSignal,
): Promise<GroupRecord | null> {
  if (signal.aborted) return null;
  const done = new AbortController();
  let timer: NodeJS.Timeout | undefined;
  try {
    return await new Promise((resolve, reject) => {
      const check = ({ record }: StoredRecord): void => {
        try {
          if (record && record.revision > since.revision && isWanted(record)) resolve(record);
        } catch (error) {
          reject(error);
        }
      };
      const keepWaiting = (): void => {};
      store.watch(check, keepWaiting, done.signal);
      timer = setInterval(() => void store.read().then(check, keepWaiting), READ_INTERVAL_MS);
      signal.addEventListener('abort', () => resolve(null), { signal: done.signal });
    });
  } finally {
    clearInterval(timer);
    done.abort();
  }
}
