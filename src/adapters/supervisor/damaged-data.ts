/** Data files that Redis cannot load: how its output shows that, which files to set aside, and what to advise. */
import { existsSync } from 'node:fs';
import type { RedisPlan } from '../redis-conf/plan.ts';
import { dataFilesOf } from './data-files.ts';

const DAMAGE = [
  /(Bad file format|Unexpected end of file) reading the append only file/,
  /Error reading the RDB (base file|preamble)/,
  /FATAL AOF MANIFEST FILE ERROR/,
  /Short read or OOM loading DB|Unexpected EOF reading RDB|Internal error in RDB reading/,
  /Wrong RDB checksum|RDB CRC error|Wrong signature trying to load DB/,
  /Fatal error loading the DB(?!.*Permission denied)/,
];

/** Output about data that is intact, but that this Redis cannot load. A resync would not help. */
export const INTACT_BUT_UNLOADABLE =
  /Can't handle RDB format version|no matching module|module data I can't load|Permission denied/;

export function showsDamage(lines: readonly string[]): boolean {
  const text = lines.join('\n');
  return !INTACT_BUT_UNLOADABLE.test(text) && DAMAGE.some((pattern) => pattern.test(text));
}

/**
 * The RDB is set aside with a damaged AOF. If Redis loaded an older RDB, it would hold less than the state file says.
 */
export function filesToSetAside(plan: RedisPlan): string[] {
  const { appendOnly, rdb, aof, aofDir } = dataFilesOf(plan);
  return (appendOnly ? [rdb, aof, aofDir] : [rdb]).filter((path) => existsSync(path));
}

export function onlyCopyAdvice(plan: RedisPlan): string {
  const { appendOnly, rdb, aof, aofDir, manifest } = dataFilesOf(plan);
  const hasManifest = existsSync(manifest);
  const damaged = !appendOnly ? rdb : hasManifest ? aofDir : aof;
  const repair = appendOnly
    ? `copy it somewhere safe and run: redis-check-aof --fix ${hasManifest ? manifest : aof}`
    : `put a backup in its place (redis-check-rdb ${rdb} shows the damage)`;
  return (
    `Redis cannot load ${damaged}. No other member is known to hold the data, so it stays where it is. ` +
    `Start a member that has the data, or ${repair}. To start empty, move it away.`
  );
}
