/** Where a load looks for its backup. */
import { UserError } from '../../../base/errors.ts';
import type { Settings } from '../../../config/schema.ts';
import { openBucket, type Bucket } from '../bucket/bucket.ts';
import { parseTime } from '../../../config/time.ts';
import { readCatalog, type Entry } from '../format/catalog.ts';
import { hasRestoreSource } from '../../../config/sections/backup.ts';
import type { Wish } from './choose.ts';

export interface Origin {
  readonly bucket: Bucket;
  readonly entries: readonly Entry[];
  readonly wish: Wish;
}

/** `backup` is a request's `ID@MILLISECONDS`, or null for a group that is blank. */
export async function originOf(settings: Settings, backup: string | null, ownId: string | null): Promise<Origin> {
  const mayUseSource = backup === null && hasRestoreSource(settings);
  if (mayUseSource && settings.backupUrl === undefined) return restoreSource(settings);
  const bucket = await openBucket(settings);
  const entries = await readCatalog(bucket, settings.group);
  // What the group has backed up itself is later than what it started from.
  if (mayUseSource && !entries.some(({ groupId }) => groupId === ownId)) return restoreSource(settings);
  const [id, atMs] = backup?.split('@') ?? [];
  return { bucket, entries, wish: { id, atMs: atMs === undefined ? undefined : Number(atMs) } };
}

async function restoreSource(settings: Settings): Promise<Origin> {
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
  return { bucket, entries, wish: { id: restoreFrom, atMs } };
}
