import type { Position } from './position.ts';
import type { GroupRecord } from './record.ts';
import type { LineageEntry } from './report.ts';

export const STATE_FORMAT = 1;

/** The state file: what a member remembers, beside its data, from one start to the next. */
export interface SavedState {
  readonly format: typeof STATE_FORMAT;
  readonly name: string;
  /** The last record seen, which lets a member carry on while the store is down. */
  readonly record: GroupRecord | null;
  /** Null until the data belongs to a group. */
  readonly data: SavedData | null;
}

export interface SavedData {
  readonly groupId: string;
  /** Oldest first. */
  readonly lineage: readonly LineageEntry[];
  /** The Redis process that was last seen, and what it held. */
  readonly runId: string;
  readonly position: Position;
  readonly keys: number;
  /** Redis was parked and its data on disk when it stopped, so `position` is proof. Otherwise it is a hint. */
  readonly cleanStop: boolean;
  /** Whether that Redis kept an append-only file. If not, one that is on the disk is out of date. */
  readonly appendOnly?: boolean | undefined;
  /** That Redis's count of skipped writes. */
  readonly skippedWrites?: number | undefined;
  /** Redis loaded this snapshot, and has had no writes since. Saving the same data again does not renew its time. */
  readonly loadedSnapshot?: LoadedSnapshot | undefined;
  /** The last divergence, whether or not it has ended. */
  readonly flaw?: Divergence | undefined;
}

export interface LoadedSnapshot {
  /** When the file was written, by the wall clock. */
  readonly atMs: number;
  readonly keys: number;
  readonly offset: number;
}

/** A stretch in which a member's data differed from the history that its offset stood for. */
export interface Divergence {
  /** The last position at which the data was known to be right. */
  readonly since: Position;
  /** How far the diverged data came before a full sync replaced it. Missing until then. */
  readonly until?: Position | undefined;
  /** Completes "The Redis of NAME", as in "has skipped a write". */
  readonly why: string;
}
