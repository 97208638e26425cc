import { mkdtempSync, rmSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { describeError, UserError } from '../../base/errors.ts';

/** Makes a private folder that is removed when the process ends, even by Ctrl-C. */
export function makeWorkDir(parent: string, remedy: string): string {
  let dir: string;
  try {
    dir = mkdtempSync(join(parent, '.redis-autopilot-'));
  } catch (error) {
    throw new UserError(`Cannot write to ${parent}: ${describeError(error)}.`, remedy);
  }
  process.on('exit', () => rmSync(dir, { recursive: true, force: true, maxRetries: 3 }));
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    process.once(signal, () => process.exit(128 + constants.signals[signal]));
  }
  return dir;
}
