/** Whether the data files are damaged, as Redis's own checking programs see it. They change nothing. */
import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { errorCode } from '../../base/errors.ts';
import type { DataFiles } from './data-files.ts';
import { UNSUITED } from './diagnosis.ts';

const TIMEOUT_MS = 30 * 60_000;

/** An AOF that merely ends early is not among these, since Redis loads it. */
const DAMAGE = /RDB ERROR DETECTED|format error|Expected prefix|Expected \\r\\n, got: (?!00|..00)|MANIFEST FILE ERROR/;

/** `unknown`: there is no program that can judge these files. */
export type Finding = 'damaged' | 'sound' | 'unknown';

export async function inspect(files: DataFiles, signal: AbortSignal): Promise<Finding> {
  const isMultiPart = files.appendOnly && existsSync(files.manifest);
  const file = isMultiPart ? files.manifest : files.appendOnly ? files.aof : files.rdb;
  if (!existsSync(file)) return 'sound';
  const parts = isMultiPart ? (await readdir(files.aofDir)).map((name) => join(files.aofDir, name)) : [file];
  const isValkeys = (await Promise.all(parts.map(startsAsValkeys))).includes(true);

  for (const maker of isValkeys ? ['valkey'] : ['redis', 'valkey']) {
    const { error, output } = await run(`${maker}-check-${files.appendOnly ? 'aof' : 'rdb'}`, file, signal);
    signal.throwIfAborted();
    if (errorCode(error) === 'ENOENT') continue;
    if (!error) return 'sound';
    // The program of Redis 6.2 takes a manifest for a damaged AOF.
    if (UNSUITED.test(output) || (isMultiPart && !/Multi Part AOF|MANIFEST/.test(output))) return 'unknown';
    return DAMAGE.test(output) ? 'damaged' : 'sound';
  }
  return 'unknown';
}

/** Valkey 9 has a format of its own, which Redis's programs would call damaged. */
async function startsAsValkeys(file: string): Promise<boolean> {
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
