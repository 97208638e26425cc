/** Retention. A group deletes only in its own folder, and only after it has made a whole backup. */
import type { Settings } from '../../../config/schema.ts';
import type { Bucket } from '../bucket/bucket.ts';
import { byLatestPrimary, catalogOf, type Entry } from '../format/catalog.ts';
import { folderOf, manifestKey, parseBackup, parseSegment, type Owner } from '../format/layout.ts';
import { Damage, getManifest } from '../format/objects.ts';

/** What no backup refers to may be an upload that is under way, until it is this old. */
const ABANDONED_MS = 86_400_000;
const PARALLEL_DELETES = 16;

export type Retention = Pick<Settings, 'backupKeep' | 'backupMaxAgeMs' | 'backupWindowMs'>;

/** `entries` are one group's, oldest first. */
export function expired(entries: readonly Entry[], retention: Retention, nowMs: number): Entry[] {
  const newestFirst = (kind: Entry['kind']): Entry[] =>
    entries.filter((entry) => entry.kind === kind).sort((a, b) => byLatestPrimary(a, b) || b.atMs - a.atMs);
  const [snapshots, bases] = [newestFirst('snapshot'), newestFirst('base')];
  const tooOld = ({ atMs }: Entry): boolean => atMs < nowMs - retention.backupMaxAgeMs;
  // The start of the window is restored from the last base before it.
  const anchor = bases.findIndex(({ atMs }) => atMs <= nowMs - retention.backupWindowMs);
  return [
    ...snapshots.filter((entry, place) => place >= retention.backupKeep || (place > 0 && tooOld(entry))),
    ...(anchor < 0 ? [] : bases.slice(anchor + 1)),
  ];
}

export async function prune(bucket: Bucket, owner: Owner, retention: Retention, nowMs = Date.now()): Promise<void> {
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
  // After an outage of the bucket, a stream's first uploads bear old times. Only a later base shows that it has ended.
  const lastBaseMs = kept.findLast(({ kind }) => kind === 'base')?.atMs ?? -Infinity;
  const isAbandoned = (kind: Entry['kind'], atMs: number): boolean =>
    atMs < nowMs - ABANDONED_MS && (kind === 'snapshot' || atMs < lastBaseMs);
  const isWaste = (key: string): boolean => {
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
  await removeAll(bucket, objects.map(({ key }) => key).filter(isWaste));
}

function firstSegment(bucket: Bucket, base: Entry): Promise<number> {
  return getManifest(bucket, base).then(
    (manifest) => manifest.firstSegment ?? 0,
    (error: unknown) => (error instanceof Damage ? 0 : Promise.reject(error)),
  );
}

async function removeAll(bucket: Bucket, keys: readonly string[]): Promise<void> {
  for (let at = 0; at < keys.length; at += PARALLEL_DELETES) {
    await Promise.all(keys.slice(at, at + PARALLEL_DELETES).map((key) => bucket.remove(key)));
  }
}
