/** Finds the state that a restore asks for or, if that is damaged, the newest whole state before it. */
import { UserError } from '../../../base/errors.ts';
import type { Bucket } from '../bucket/bucket.ts';
import { chooseBackup, type CatalogEntry } from '../format/catalog.ts';
import { timeOf } from '../format/layout.ts';
import type { DamageError } from '../format/objects.ts';
import type { LogLine } from '../progress.ts';
import { fetchPoint, type RestorePoint, type StateFiles } from './fetch.ts';

/** What to restore: a backup, a time, or both. With neither, the newest state is restored. */
export interface RestoreTarget {
  readonly id?: string | undefined;
  readonly atMs?: number | undefined;
}

export interface StateSearch {
  readonly bucket: Bucket;
  readonly entries: readonly CatalogEntry[];
  /** The id of the group that asks, if it has one. */
  readonly ownId: string | null;
  /** The folder for the state's files. With null, the backup is checked and nothing is kept. */
  readonly dir: string | null;
  readonly logInfo: LogLine;
}

export interface WholeState {
  readonly entry: CatalogEntry;
  readonly state: StateFiles;
  /** The time of the state itself, which is at or before the one asked for. */
  readonly atMs: number;
}

export type StateSearchResult =
  | { readonly damage: null; readonly whole: WholeState }
  /** What was asked for is damaged. `whole` is the newest state before it that is not. */
  | { readonly damage: DamageError; readonly whole: WholeState | null };

export async function findState(search: StateSearch, target: RestoreTarget): Promise<StateSearchResult> {
  const { bucket, ownId, dir, logInfo } = search;
  let { entries } = search;
  let point: RestorePoint | undefined = pointOf(search, target);
  const limitMs = Math.min(point.untilMs, target.id === undefined ? Infinity : point.entry.untilMs);
  let damage: DamageError | null = null;
  while (point) {
    const { entry }: RestorePoint = point;
    const fetched = await fetchPoint(bucket, point, dir, logInfo);
    if (fetched.kind === 'whole') {
      const whole = { entry, state: fetched.state, atMs: fetched.atMs };
      return damage ? { damage, whole } : { damage: null, whole };
    }
    damage ??= fetched.damage;
    const untilMs = Math.min(fetched.wholeUntilMs, point.untilMs - 1, entry.untilMs - 1);
    // A damaged segment also cuts short the earlier bases of its stream. A damaged base does not, so those can stand in
    // for it.
    const isAffected = (other: CatalogEntry): boolean =>
      other === entry || (untilMs >= entry.atMs && other.tag === entry.tag && other.atMs < entry.atMs);
    entries = entries
      .map((other) => (isAffected(other) ? { ...other, untilMs } : other))
      .filter((other) => other.untilMs >= other.atMs && other.groupId === entry.groupId);
    let next = chooseBackup(entries, limitMs, ownId);
    if (!next) {
      entries = predecessorsOf(entry, search.entries);
      next = chooseBackup(entries, limitMs, ownId);
    }
    point = next && { entry: next, untilMs: Math.min(limitMs, next.untilMs) };
  }
  return { damage: damage as DamageError, whole: null };
}

/**
 * The backups of earlier groups of this name, such as the one that this group was founded from. A group counts as
 * earlier if its last backup ended before this group's first began.
 */
function predecessorsOf({ groupId }: CatalogEntry, entries: readonly CatalogEntry[]): CatalogEntry[] {
  const firstMs = entries.find((entry) => entry.groupId === groupId)?.atMs ?? -Infinity;
  const later = new Set(entries.filter(({ untilMs }) => untilMs >= firstMs).map((entry) => entry.groupId));
  return entries.filter((entry) => !later.has(entry.groupId));
}

export function describeState({ entry, atMs }: WholeState): string {
  return `the state of ${timeOf(atMs)} (${entry.id})`;
}

function pointOf({ bucket, entries, ownId }: StateSearch, { id, atMs = Infinity }: RestoreTarget): RestorePoint {
  const list = 'See `redis-autopilot backup list`.';
  const named = id === undefined ? entries : entries.filter((entry) => entry.id.toLowerCase() === id.toLowerCase());
  const [oldest] = named;
  if (!oldest) {
    if (id !== undefined) throw new UserError(`${bucket.url} has no backup ${JSON.stringify(id)}.`, list);
    throw new UserError(`${bucket.url} has no backup of this group.`, 'Check --backup-url and --group.');
  }
  const entry = chooseBackup(named, atMs, ownId);
  if (entry) return { entry, untilMs: atMs };
  const which = id === undefined ? 'The oldest backup' : 'That backup';
  throw new UserError(`${which} is of ${timeOf(oldest.atMs)}, which is after ${timeOf(atMs)}.`, list);
}
