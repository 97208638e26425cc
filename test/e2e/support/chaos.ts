import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Child } from '../../../src/tools/lab/child.ts';
import { scratchDir } from '../../support/scratch.ts';
import { run } from './shell.ts';

/** Gives what starts `chaos --group` on this machine, outside the cluster. */
export async function chaosOn(space) {
  const dir = scratchDir();
  writeFileSync(join(dir, 'package.json'), '{ "type": "module" }');
  await run(process.execPath, ['scripts/build.js', join(dir, 'dist')]);
  const command = [process.execPath, join(dir, 'dist/main.js'), 'chaos', '--group', space.group, '--yes'];
  return (args, env = {}) => {
    const output = { stdout: '', stderr: '' };
    const variables = { ...process.env, AUTOPILOT_NAMESPACE: space.name, ...env };
    const child = new Child([...command, ...args], variables, (line, stream) => (output[stream] += `${line}\n`));
    onTestFinished(() => child.signal('SIGKILL'));
    return { child, output };
  };
}
