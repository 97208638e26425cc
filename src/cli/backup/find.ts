/** What the commands that read a backup share. */
import { mkdtempSync, rmSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { withStore } from '../../client/store.ts';
import { describeError, UserError } from '../../base/errors.ts';
import { backupIdOf } from '../../core/model/record.ts';
import type { Settings } from '../../config/schema.ts';
import { openBucket } from '../../features/backup/bucket/bucket.ts';
import { readCatalog } from '../../features/backup/format/catalog.ts';
import { timeOf } from '../../features/backup/format/layout.ts';
import { describeState, findState, type Whole, type Wish } from '../../features/backup/restore/choose.ts';

/** Progress goes to standard error, so that results can be piped. */
export function tell(line: string): void {
  console.error(line);
}

/** Throws, naming the object and the next best choice, if what was asked for is damaged. */
export async function findWhole(settings: Settings, wish: Wish, dir: string | null, ownId?: string): Promise<Whole> {
  const bucket = await openBucket(settings);
  const entries = await readCatalog(bucket, settings.group);
  const shared = wish.id === undefined && new Set(entries.map(({ groupId }) => groupId)).size > 1;
  const search = { bucket, entries, dir, tell, ownId: ownId ?? (shared ? await groupIdOf(settings) : null) };
  const { damage, whole } = await findState(search, wish);
  if (!damage) return whole;
  if (!whole) throw new UserError(damage.message, 'No earlier backup is whole.');
  const command = `redis-autopilot restore --from ${whole.entry.id} --at ${timeOf(whole.atMs)}`;
  throw new UserError(damage.message, `The newest that is whole is ${describeState(whole)}: ${command}`);
}

/** A backup must be readable with no group and no store left. */
function groupIdOf(settings: Settings): Promise<string | null> {
  return withStore(settings, (store) => store.read()).then(
    ({ record }) => record && backupIdOf(record),
    () => null,
  );
}

/** A private folder that is gone when the process ends, also by Ctrl-C. */
export function workDir(parent: string, remedy: string): string {
  let dir: string;
  try {
    dir = mkdtempSync(join(parent, '.redis-autopilot-'));
  } catch (error) {
    throw new UserError(`Cannot write to ${parent}: ${describeError(error)}.`, remedy);
  }
  process.on('exit', () => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  }
  return dir;
}
