/** What the commands that read a backup share. */
import { withStore } from '../../client/store.ts';
import { UserError } from '../../base/errors.ts';
import { backupIdOf } from '../../core/model/record.ts';
import type { Settings } from '../../config/schema.ts';
import { openBucket } from '../../features/backup/bucket/bucket.ts';
import { readCatalog } from '../../features/backup/format/catalog.ts';
import { timeOf } from '../../features/backup/format/layout.ts';
import { describeState, findState, type WholeState, type RestoreTarget } from '../../features/backup/restore/choose.ts';

/** Progress goes to standard error, so that results can be piped. */
export function logInfo(line: string): void {
  console.error(line);
}

/** Throws, naming the object and the next best choice, if what was asked for is damaged. */
export async function findWholeState(
  settings: Settings,
  target: RestoreTarget,
  dir: string | null,
  ownId?: string,
): Promise<WholeState> {
  const bucket = await openBucket(settings);
  const entries = await readCatalog(bucket, settings.group);
  const shared = target.id === undefined && new Set(entries.map(({ groupId }) => groupId)).size > 1;
  const search = { bucket, entries, dir, logInfo, ownId: ownId ?? (shared ? await groupIdOf(settings) : null) };
  const { damage, whole } = await findState(search, target);
  if (!damage) return whole;
  if (!whole) throw new UserError(damage.message, 'No earlier backup is whole.');
  const command = `redis-autopilot restore --from ${whole.entry.id} --at ${timeOf(whole.atMs)}`;
  throw new UserError(damage.message, `The newest that is whole is ${describeState(whole)}: ${command}`);
}

/**
 * Gives null if the store fails or has no record, since a backup must be readable when both group and store are lost.
 */
function groupIdOf(settings: Settings): Promise<string | null> {
  return withStore(settings, (store) => store.read()).then(
    ({ record }) => record && backupIdOf(record),
    () => null,
  );
}
