/** Decides where a load looks for its backup: in the group's own bucket, or in its restore source. */
import { UserError } from '../../../base/errors.ts';
import type { Settings } from '../../../config/schema.ts';
import type { NewestBackup } from '../../../core/io.ts';
import { openBucket, type Bucket } from '../bucket/bucket.ts';
import { parseTime } from '../../../config/time.ts';
import { chooseBackup, readCatalog, type CatalogEntry } from '../format/catalog.ts';
import { folderOf } from '../format/layout.ts';
import { DamageError, getManifest } from '../format/objects.ts';
import { hasRestoreSource } from '../../../config/sections/backup.ts';
import type { RestoreTarget } from './choose.ts';

export interface LocatedBackups {
  readonly bucket: Bucket;
  readonly entries: readonly CatalogEntry[];
  readonly target: RestoreTarget;
}

/** `backup` is a request's `ID@MILLISECONDS`, or null for a group that is blank. */
export async function locateBackups(
  settings: Settings,
  backup: string | null,
  ownId: string | null,
): Promise<LocatedBackups> {
  const mayUseSource = backup === null && hasRestoreSource(settings);
  if (mayUseSource && settings.backupUrl === undefined) return restoreSource(settings);
  const bucket = await openBucket(settings);
  const entries = await readCatalog(bucket, settings.group);
  // The restore source counts only until the group has a backup of its own, which is newer than the data that it
  // started from.
  if (mayUseSource && !entries.some(({ groupId }) => groupId === ownId)) return restoreSource(settings);
  const [id, atMs] = backup?.split('@') ?? [];
  return { bucket, entries, target: { id, atMs: atMs === undefined ? undefined : Number(atMs) } };
}

/** A namesake's backups never count. */
export async function findNewestBackup(settings: Settings, ownId: string): Promise<NewestBackup | null> {
  if (settings.backupUrl === undefined) return null;
  const { group } = settings;
  const bucket = await openBucket(settings);
  const entries = await readCatalog(bucket, group, folderOf({ group, groupId: ownId }));
  const newest = chooseBackup(entries, Infinity, ownId);
  if (!newest) return null;
  // Damage is left for a load to find, since the backup may not be wanted.
  const manifest = await getManifest(bucket, newest).catch((error: unknown) =>
    error instanceof DamageError ? null : Promise.reject(error),
  );
  const { id, untilMs, epoch } = newest;
  return { name: `${id}@${untilMs}`, atMs: untilMs, epoch, offset: manifest?.offset };
}

async function restoreSource(settings: Settings): Promise<LocatedBackups> {
  const { restoreGroup = settings.group, restoreFrom, restoreAt } = settings;
  const bucket = await openBucket({
    backupUrl: settings.restoreUrl ?? settings.backupUrl,
    backupEndpoint: settings.restoreEndpoint ?? settings.backupEndpoint,
  });
  const entries = await readCatalog(bucket, restoreGroup);
  if (entries.length === 0) {
    throw new UserError(
      `The restore source ${bucket.url} has no backup of a group named ${restoreGroup}.`,
      'Mend restoreUrl or restoreGroup, or remove the restore settings.',
    );
  }
  const atMs = restoreAt === undefined ? undefined : parseTime(restoreAt, Date.now());
  return { bucket, entries, target: { id: restoreFrom, atMs } };
}
