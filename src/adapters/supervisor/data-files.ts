/** Redis's own files in the data directory. */
import { existsSync, readFileSync, statSync } from 'node:fs';
import { join } from 'node:path';
import type { Logger } from '../../base/log.ts';
import { copyAtomically } from '../data-dir/atomic.ts';
import { moveAside } from '../data-dir/set-aside.ts';
import { readState } from '../data-dir/state.ts';
import { readAccepted } from '../redis-conf/group-settings-file.ts';
import { splitWords } from '../redis-conf/conf-syntax.ts';
import type { RedisPlan } from '../redis-conf/plan.ts';
import { valueOf } from '../redis-conf/user-conf.ts';

export interface DataFiles {
  readonly appendOnly: boolean;
  readonly rdb: string;
  /** The one-file AOF of Redis 6.2. Later versions move it into `aofDir`. */
  readonly aof: string;
  readonly aofDir: string;
  readonly manifest: string;
}

/** The directives that `dataFilesOf` reads. */
export const DATA_DIRECTIVES = ['appendonly', 'appendfilename', 'appenddirname', 'dbfilename'];

export function dataFilesOf({ settings: { dataDir }, directives }: RedisPlan): DataFiles {
  const aofName = valueOf(directives, 'appendfilename') ?? 'appendonly.aof';
  const aofDir = join(dataDir, valueOf(directives, 'appenddirname') ?? 'appendonlydir');
  return {
    appendOnly:
      (readAccepted(dataDir).get('appendonly')?.value ?? valueOf(directives, 'appendonly'))?.toLowerCase() === 'yes',
    rdb: join(dataDir, valueOf(directives, 'dbfilename') ?? 'dump.rdb'),
    aof: join(dataDir, aofName),
    aofDir,
    manifest: join(aofDir, `${aofName}.manifest`),
  };
}

/** The AOF's files that are not empty, in the order in which Redis loads them. */
export function aofPartsOf({ aof, aofDir, manifest }: DataFiles): string[] {
  const lines = existsSync(manifest) ? readFileSync(manifest, 'utf8').split('\n') : null;
  // Each line reads "file NAME seq N type T". Type h is history, which Redis is about to delete.
  const parts = lines?.map((line) => splitWords(line) ?? []).filter((words) => words[0] === 'file' && words[5] !== 'h');
  const paths = parts?.map(([, name = '']) => join(aofDir, name)) ?? [aof];
  return paths.filter((path) => (statSync(path, { throwIfNoEntry: false })?.size ?? 0) > 0);
}

/**
 * Whether Redis last ran with `appendonly no`, as after a CONFIG SET, and saved a snapshot that is newer than the AOF.
 */
function isAofStale(plan: RedisPlan, files: DataFiles): boolean {
  if (!existsSync(files.rdb) || readState(plan.settings.dataDir)?.data?.appendOnly !== false) return false;
  const savedAtMs = statSync(files.rdb).mtimeMs;
  return aofPartsOf(files).every((part) => statSync(part).mtimeMs < savedAtMs);
}

/**
 * Copies the RDB to the AOF if that is missing or stale. With `appendonly yes`, Redis would ignore the RDB and start
 * empty. Every version accepts an RDB as the start of an AOF.
 */
export async function seedAof(plan: RedisPlan, log: Logger): Promise<void> {
  const files = dataFilesOf(plan);
  const { appendOnly, rdb, aof, aofDir, manifest } = files;
  if (appendOnly && [aof, manifest].some(existsSync) && isAofStale(plan, files)) {
    const folder = await moveAside(plan.settings.dataDir, [aof, aofDir].filter(existsSync), 'stale-aof');
    log.warn(`Redis last ran with appendonly no, so its AOF is older than ${rdb}. Moved the AOF to ${folder}.`);
  }
  const hasAof = existsSync(aof) || existsSync(manifest);
  if (!appendOnly && hasAof) {
    log.warn(`${plan.settings.dataDir} has an AOF, which Redis will not load. To load it, set appendonly yes.`);
  }
  if (!appendOnly || hasAof || !existsSync(rdb)) return;
  await copyAtomically(rdb, aof);
  log.info(`Started the AOF from ${rdb}, because with appendonly yes and no AOF, Redis would start empty.`);
}
