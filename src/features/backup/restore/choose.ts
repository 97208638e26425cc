/** From what was asked for to a state that is whole. */
import { UserError } from '../../../base/errors.ts';
import type { Bucket } from '../bucket/bucket.ts';
import { chooseBackup, type Entry } from '../format/catalog.ts';
import { timeOf } from '../format/layout.ts';
import type { Damage } from '../format/objects.ts';
import type { Tell } from '../progress.ts';
import { fetchPoint, type Point, type State } from './fetch.ts';

/** With neither, the newest. */
export interface Wish {
  readonly id?: string | undefined;
  readonly atMs?: number | undefined;
}

export interface Search {
  readonly bucket: Bucket;
  readonly entries: readonly Entry[];
  /** The id of the group that asks, if it has one. */
  readonly ownId: string | null;
  /** Where the state's files go. With null, it is only checked. */
  readonly dir: string | null;
  readonly tell: Tell;
}

export interface Whole {
  readonly entry: Entry;
  readonly state: State;
  /** The time of the state itself, which is at or before the one asked for. */
  readonly atMs: number;
}

export type Found =
  | { readonly damage: null; readonly whole: Whole }
  /** What was asked for is damaged. `whole` is the newest state before it that is not. */
  | { readonly damage: Damage; readonly whole: Whole | null };

export async function findState(search: Search, wish: Wish): Promise<Found> {
  const { bucket, ownId, dir, tell } = search;
  let { entries } = search;
  let point: Point | undefined = pointOf(search, wish);
  const limitMs = Math.min(point.untilMs, wish.id === undefined ? Infinity : point.entry.untilMs);
  let damage: Damage | null = null;
  while (point) {
    const { entry }: Point = point;
    const fetched = await fetchPoint(bucket, point, dir, tell);
    if (fetched.kind === 'whole') {
      const whole = { entry, state: fetched.state, atMs: fetched.atMs };
      return damage ? { damage, whole } : { damage: null, whole };
    }
    damage ??= fetched.damage;
    const untilMs = Math.min(fetched.wholeUntilMs, point.untilMs - 1, entry.untilMs - 1);
    // Earlier bases of the stream cannot pass a damaged segment either, but they can stand in for a damaged base.
    const hit = (other: Entry): boolean =>
      other === entry || (untilMs >= entry.atMs && other.tag === entry.tag && other.atMs < entry.atMs);
    entries = entries
      .map((other) => (hit(other) ? { ...other, untilMs } : other))
      .filter((other) => other.untilMs >= other.atMs && other.groupId === entry.groupId);
    let next = chooseBackup(entries, limitMs, ownId);
    if (!next) {
      entries = predecessorsOf(entry, search.entries);
      next = chooseBackup(entries, limitMs, ownId);
    }
    point = next && { entry: next, untilMs: Math.min(limitMs, next.untilMs) };
  }
  return { damage: damage as Damage, whole: null };
}

/** The backups of namesakes that had made their last before this group made its first, as one that it was founded from. */
function predecessorsOf({ groupId }: Entry, entries: readonly Entry[]): Entry[] {
  const firstMs = entries.find((entry) => entry.groupId === groupId)?.atMs ?? -Infinity;
  const later = new Set(entries.filter(({ untilMs }) => untilMs >= firstMs).map((entry) => entry.groupId));
  return entries.filter((entry) => !later.has(entry.groupId));
}

export function describeState({ entry, atMs }: Whole): string {
  return `the state of ${timeOf(atMs)} (${entry.id})`;
}

function pointOf({ bucket, entries, ownId }: Search, { id, atMs = Infinity }: Wish): Point {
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
