/**
 * The messages between the agent and a backup worker. After an upgrade in place, a running agent starts workers of the
 * newer release, so no field here may be renamed or change its meaning.
 */
import type { Settings } from '../../config/schema.ts';
import type { NewestBackup } from '../../core/io.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { BackupSource } from './take/source.ts';

export type WorkerTask =
  /** Takes a snapshot, unless the group has one from `unlessSinceMs` or later. */
  | { readonly kind: 'snapshot'; readonly source: BackupSource; readonly unlessSinceMs: number }
  /** Runs continuous backup until the agent sends 'finish'. */
  | { readonly kind: 'stream'; readonly source: BackupSource }
  /** Deletes what retention does not keep. The two tasks above do so too, after a backup. */
  | { readonly kind: 'prune'; readonly source: BackupSource }
  /** Loads a backup into the member's Redis. `backup` is `ID@MILLISECONDS`, or null for the newest. */
  | { readonly kind: 'load'; readonly backup: string | null; readonly ownId: string | null }
  /** Looks for the newest backup of this very group. */
  | { readonly kind: 'find'; readonly ownId: string }
  /** Undoes a load that was cut short. */
  | { readonly kind: 'undo' };

/** The task goes over the IPC channel and not in the worker's arguments, since the settings hold the Redis password. */
export type MessageToWorker =
  { readonly task: WorkerTask; readonly settings: Settings; readonly redis: Endpoint } | 'finish';

/** A load gives 'loaded' or 'none', and a search the backup that it has found. */
export type WorkerOutcome = 'loaded' | 'none' | NewestBackup | null;

/** The kinds of work that fail and recover apart from each other. `stream` is the following of Redis's files. */
export type BackupWork = 'snapshot' | 'stream' | 'segment' | 'base' | 'prune';

export type MessageFromWorker =
  | { readonly kind: 'log'; readonly level: 'info' | 'warn'; readonly text: string }
  /** The backup now holds the data as of this time. */
  | { readonly kind: 'safe'; readonly untilMs: number }
  /** How an attempt at a part of the task has ended. The task goes on either way. */
  | { readonly kind: 'attempted'; readonly work: BackupWork; readonly failure: string | null }
  | { readonly kind: 'done'; readonly outcome: WorkerOutcome }
  | { readonly kind: 'failed'; readonly reason: string };
