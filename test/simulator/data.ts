import type { ModelRedis } from './redis.ts';

/** One write of one new key. A Redis's data is its last write, and with it all the writes before. */
export interface Write {
  readonly before: Write | null;
  readonly keys: number;
  readonly offset: number;
  readonly by: ModelRedis | null;
  /** Of the primary that took it; 0 for data from outside the group. */
  readonly epoch: number;
  readonly atMs: number;
  /** Members may lack it without a broken promise. */
  isExcused?: boolean;
}

/** A Redis's data, less the writes that it has skipped. */
export interface Content {
  readonly data: Write | null;
  readonly missing: readonly Write[];
}

export function contains({ data, missing }: Content, write: Write): boolean {
  if (missing.includes(write) && !write.isExcused) return false;
  while (data && data.keys > write.keys) data = data.before;
  return data === write;
}

/** What a Redis finds at its start. */
export interface Snapshot extends Content {
  /** An append-only file has none, and nor has the snapshot of a primary that never had a replica. */
  readonly replId: string | null;
  readonly offset: number;
  /** When Redis wrote it. A file that a person has put there has none, and counts as new. */
  readonly atMs?: number;
  /** The run id of a Redis whose clean stop left other files. */
  readonly replacedSince?: string | undefined;
}

export interface Disk {
  readonly persistence: 'none' | 'rdb' | 'aof';
  snapshot: Snapshot | null;
  setAside: Content[];
  /** Setting data aside fails. */
  lacksRoom?: boolean;
}
