import { appendFileSync } from 'node:fs';
import { describeError, UserError } from '../../base/errors.ts';
import type { ChaosFlags } from './options.ts';

export async function chaos(flags: ChaosFlags): Promise<void> {
  // The output files are checked first, so that a long run does not fail at its end.
  for (const file of [flags.html, flags.logs]) if (file) checkWritable(file);
  if (flags.group === undefined) await (await import('./local/run.ts')).runLocally(flags);
  else await (await import('./deployed/run.ts')).runOnDeployed(flags);
}

function checkWritable(file: string): void {
  try {
    appendFileSync(file, '');
  } catch (error) {
    throw new UserError(`Cannot write ${file}: ${describeError(error)}.`, 'Name a file in a folder that exists.');
  }
}
