/** Retention. A group deletes only in its own folder, and only after it has made a whole backup. */
import type { Settings } from '../../../config/schema.ts';
import type { Bucket } from '../bucket/bucket.ts';
import { byLatestPrimary, catalogOf, type CatalogEntry } from '../format/catalog.ts';
import { folderOf, manifestKey, parseBackup, parseSegment, type BackupOwner } from '../format/layout.ts';
import { DamageError, getManifest } from '../format/objects.ts';

/**
 * An object that no backup refers to is kept until it is this old, since it may belong to an upload that is under way.
 */
const ABANDONED_MS = 86_400_000;
const PARALLEL_DELETES = 16;

export type Retention = Pick<Settings, 'backupKeep' | 'backupMaxAgeMs' | 'backupWindowMs'>;

/** The backups that retention no longer keeps. `entries` are those of one group, oldest first. */
export function expired(entries: readonly CatalogEntry[], retention: Retention, nowMs: number): CatalogEntry[] {
  const newestFirst = (kind: CatalogEntry['kind']): CatalogEntry[] =>
    entries.filter((entry) => entry.kind === kind).sort((a, b) => byLatestPrimary(a, b) || b.atMs - a.atMs);
  const [snapshots, bases] = [newestFirst('snapshot'), newestFirst('base')];
  const tooOld = ({ atMs }: CatalogEntry): boolean => atMs < nowMs - retention.backupMaxAgeMs;
  // The last base before the window is kept, since a restore to the start of the window needs it.
  const lastBeforeWindow = bases.findIndex(({ atMs }) => atMs <= nowMs - retention.backupWindowMs);
  return [
    ...snapshots.filter((entry, place) => place >= retention.backupKeep || (place > 0 && tooOld(entry))),
    ...(lastBeforeWindow < 0 ? [] : bases.slice(lastBeforeWindow + 1)),
  ];
}

export async function prune(
  bucket: Bucket,
  owner: BackupOwner,
  retention: Retention,
  nowMs = Date.now(),
): Promise<void> {
  const folder = folderOf(owner);
  const objects = await bucket.list(folder);
  const entries = catalogOf(bucket, owner.group, objects);
  const gone = expired(entries, retention, nowMs);
  const kept = entries.filter((entry) => !gone.includes(entry));

  const firstNeeded = new Map<string, number>();
  for (const base of kept) {
    if (base.kind === 'base' && !firstNeeded.has(base.tag)) firstNeeded.set(base.tag, await firstSegment(bucket, base));
  }
  const [goneIds, keptIds] = [new Set(gone.map(({ id }) => id)), new Set(kept.map(({ id }) => id))];
  const goneTags = new Set(gone.map(({ tag }) => tag));
  // A stream's objects are abandoned only once there is a later base. Their age is not enough: after an outage of the
  // bucket, a live stream uploads objects with old times.
  const lastBaseMs = kept.findLast(({ kind }) => kind === 'base')?.atMs ?? -Infinity;
  const isAbandoned = (kind: CatalogEntry['kind'], atMs: number): boolean =>
    atMs < nowMs - ABANDONED_MS && (kind === 'snapshot' || atMs < lastBaseMs);
  const isUnused = (key: string): boolean => {
    const [kind, name = '', segmentName = ''] = key.slice(folder.length).split('/');
    if (kind === 'backups') {
      const backup = parseBackup(owner, name.replace(/\.(rdb\.gz|json)(\.part)?$/, ''));
      return !!backup && (goneIds.has(backup.id) || (!keptIds.has(backup.id) && isAbandoned(backup.kind, backup.atMs)));
    }
    const segment = kind === 'streams' && parseSegment(segmentName.replace(/\.part$/, ''));
    if (!segment) return false;
    const first = firstNeeded.get(name);
    return first === undefined ? goneTags.has(name) || isAbandoned('base', segment.toMs) : segment.index < first;
  };

  // Manifests go first, so that no backup is ever listed without its data.
  await removeAll(bucket, gone.map(manifestKey));
  await removeAll(bucket, objects.map(({ key }) => key).filter(isUnused));
}

function firstSegment(bucket: Bucket, base: CatalogEntry): Promise<number> {
  return getManifest(bucket, base).then(
    (manifest) => manifest.firstSegment ?? 0,
    (error: unknown) => (error instanceof DamageError ? 0 : Promise.reject(error)),
  );
}

async function removeAll(bucket: Bucket, keys: readonly string[]): Promise<void> {
  for (let at = 0; at < keys.length; at += PARALLEL_DELETES) {
    await Promise.all(keys.slice(at, at + PARALLEL_DELETES).map((key) => bucket.remove(key)));
  }
}
