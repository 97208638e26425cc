import { watch, type FSWatcher } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describeError, UserError } from '../../../base/errors.ts';
import type { GroupRecord, StoredRecord } from '../../../core/model/record.ts';
import { damagedRecord, parseRecord, serializeRecord } from '../../formats/record.ts';
import { CALL_TIMEOUT_MS, withDeadline } from '../../../base/deadline.ts';
import type { Store } from '../store.ts';
import { Watches } from '../../../base/watches.ts';
import { readFolder, writeFolder } from './folder.ts';

/** A poll finds the changes for which the file system sends no event. */
const POLL_MS = 1000;

/** The folder that a `file://` URL names. */
export function folderOf(url: string): string {
  try {
    if (/^file:(\/\/(localhost)?)?\/[^/?#][^?#]*$/i.test(url)) return fileURLToPath(url);
  } catch {
    // A stray percent sign ends up here, and gets the same error as any other malformed URL.
  }
  throw new UserError(
    `The store ${JSON.stringify(url)} does not name a folder by its absolute path.`,
    'Write it with three slashes, as in file:///var/lib/redis-autopilot, and write %, ? and # as %25, %3F and %23.',
  );
}

/** The embedded store: one folder for each group, shared by the processes of one host. */
export class FileStore implements Store {
  readonly description: string;
  private readonly folder: string;
  private readonly watches = new Watches((report, signal) => this.watchRound(report, signal));

  constructor(root: string, group: string) {
    this.folder = join(root, group);
    this.description = `the folder ${this.folder}`;
  }

  async read(): Promise<StoredRecord> {
    const content = await this.call('read', () => readFolder(this.folder));
    if (content.kind === 'absent') return { record: null, version: null };
    if (content.kind === 'damaged') throw damagedRecord(this.description, 'there is no one .head file with its .json');
    return { record: parseRecord(content.text, this.description), version: content.version };
  }

  compareAndSet(record: GroupRecord, version: string | null): Promise<string | null> {
    return this.call('write to', () => writeFolder(this.folder, serializeRecord(record), version));
  }

  watch(onRecord: (stored: StoredRecord) => void, onError: (error: unknown) => void, signal: AbortSignal): void {
    this.watches.start(onRecord, onError, signal);
  }

  close(): void {
    this.watches.close();
  }

  private async watchRound(report: (stored: StoredRecord) => void, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      // The watchers are made before the read, so that no change is missed. They are made anew each time, because
      // the folder may have been deleted and created again.
      let wake = (): void => {};
      const changed = new Promise<void>((resolve) => (wake = () => resolve()));
      const watchers = [dirname(this.folder), this.folder].map((path) => tryWatch(path, wake));
      const poll = setTimeout(wake, POLL_MS);
      signal.addEventListener('abort', wake);
      try {
        report(await this.read());
        await changed;
      } finally {
        signal.removeEventListener('abort', wake);
        clearTimeout(poll);
        for (const watcher of watchers) watcher?.close();
      }
    }
  }

  private async call<T>(verb: string, run: () => Promise<T>): Promise<T> {
    try {
      return await withDeadline(CALL_TIMEOUT_MS, run);
    } catch (error) {
      throw new UserError(
        `Cannot ${verb} ${this.description}: ${describeError(error)}.`,
        'Point AUTOPILOT_STORE at a folder on a local disk that has room and that this user may write to.',
      );
    }
  }
}

/** Gives null if the path is missing or the system has no watchers left. The poll then finds the changes. */
function tryWatch(path: string, onChange: () => void): FSWatcher | null {
  try {
    return watch(path, onChange).on('error', onChange);
  } catch {
    return null;
  }
}
