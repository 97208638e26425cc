/** Checks the data files for damage with redis-check-aof or redis-check-rdb, or Valkey's. No file is changed. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { errorCode } from '../../base/errors.ts';
import type { DataFiles } from './data-files.ts';
import { INTACT_BUT_UNLOADABLE } from './damaged-data.ts';

const TIMEOUT_MS = 30 * 60_000;

/** The checkers' messages for damage. An AOF that only ends early does not count, since Redis loads it. */
const DAMAGE = /RDB ERROR DETECTED|format error|Expected prefix|Expected \\r\\n, got: (?!00|..00)|MANIFEST FILE ERROR/;

/** `unknown`: there is no program that can judge these files. */
export type DataFileCondition = 'damaged' | 'sound' | 'unknown';

export async function checkDataFiles(files: DataFiles, signal: AbortSignal): Promise<DataFileCondition> {
  const isMultiPart = files.appendOnly && existsSync(files.manifest);
  const file = isMultiPart ? files.manifest : files.appendOnly ? files.aof : files.rdb;
  if (!existsSync(file)) return 'sound';
  const parts = isMultiPart ? (await readdir(files.aofDir)).map((name) => join(files.aofDir, name)) : [file];
  const isValkeyFormat = (await Promise.all(parts.map(hasValkeyHeader))).includes(true);

  for (const server of isValkeyFormat ? ['valkey'] : ['redis', 'valkey']) {
    const { error, output } = await run(`${server}-check-${files.appendOnly ? 'aof' : 'rdb'}`, file, signal);
    signal.throwIfAborted();
    if (errorCode(error) === 'ENOENT') continue;
    if (!error) return 'sound';
    // Redis 6.2's checker knows no manifest, and reports one as a damaged AOF.
    if (INTACT_BUT_UNLOADABLE.test(output) || (isMultiPart && !/Multi Part AOF|MANIFEST/.test(output)))
      return 'unknown';
    return DAMAGE.test(output) ? 'damaged' : 'sound';
  }
  return 'unknown';
}

/** Valkey 9 has a format of its own, which Redis's programs would call damaged. */
async function hasValkeyHeader(file: string): Promise<boolean> {
  const handle = await open(file);
  try {
    return (await handle.read({ buffer: Buffer.alloc(6) })).buffer.toString() === 'VALKEY';
  } finally {
    await handle.close();
  }
}

function run(program: string, file: string, signal: AbortSignal): Promise<{ error: Error | null; output: string }> {
  return new Promise((resolve) => {
    execFile(program, [file], { signal, timeout: TIMEOUT_MS }, (error, stdout, stderr) => {
      resolve({ error, output: stdout + stderr });
    });
  });
}
