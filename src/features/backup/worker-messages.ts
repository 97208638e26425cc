/**
 * The messages between the agent and a backup worker. After an upgrade in place, a running agent starts workers of the
 * newer release, so no field here may be renamed or change its meaning.
 */
import type { Settings } from '../../config/schema.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { BackupSource } from './take/source.ts';

export type WorkerTask =
  /** Takes a snapshot, unless the group has one from `unlessSinceMs` or later. */
  | { readonly kind: 'snapshot'; readonly source: BackupSource; readonly unlessSinceMs: number }
  /** Runs continuous backup until the agent sends 'finish'. */
  | { readonly kind: 'stream'; readonly source: BackupSource }
  /** Loads a backup into the member's Redis. `backup` is `ID@MILLISECONDS`, or null for the newest. */
  | { readonly kind: 'load'; readonly backup: string | null; readonly ownId: string | null }
  /** Undoes a load that was cut short. */
  | { readonly kind: 'undo' };

/** The task goes over the IPC channel and not in the worker's arguments, since the settings hold the Redis password. */
export type MessageToWorker =
  { readonly task: WorkerTask; readonly settings: Settings; readonly redis: Endpoint } | 'finish';

export type MessageFromWorker =
  | { readonly kind: 'log'; readonly level: 'info' | 'warn'; readonly text: string }
  /** The backup now holds the data as of this time. */
  | { readonly kind: 'safe'; readonly untilMs: number }
  | { readonly kind: 'done'; readonly outcome: 'loaded' | 'none' | null }
  | { readonly kind: 'failed'; readonly reason: string };
