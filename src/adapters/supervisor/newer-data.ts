/** Data files of a newer server than the one that is to load them. Redis exits, and leaves them as they are. */
import { closeSync, openSync, readSync } from 'node:fs';
import type { RedisPlan } from '../redis-conf/plan.ts';
import { aofPartsOf, dataFilesOf } from './data-files.ts';

export const UNKNOWN_FORMAT = /Can't handle RDB format version/;

/** The server that wrote the file which Redis loads first, such as "Redis 8.8.0". An RDB names it in its first field. */
export function writerOfData(plan: RedisPlan): string | null {
  const files = dataFilesOf(plan);
  const header = Buffer.alloc(64);
  try {
    const descriptor = openSync((files.appendOnly && aofPartsOf(files)[0]) || files.rdb, 'r');
    try {
      readSync(descriptor, header);
    } finally {
      closeSync(descriptor);
    }
  } catch {
    return null;
  }
  const [, kind, version] = /^[A-Z]+\d+..(redis|valkey)-ver.(\d+\.\d+\.\d+)/s.exec(header.toString('latin1')) ?? [];
  return version ? `${kind === 'redis' ? 'Redis' : 'Valkey'} ${version}` : null;
}

export function newerDataRemedy(writer: string | null): string {
  return `Run ${writer ?? 'the server that wrote them'} or later. In containers, name one exact image, since a tag such as redis:8 differs from node to node.`;
}
