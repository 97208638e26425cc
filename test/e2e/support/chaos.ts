import { join } from 'node:path';
import { onTestFinished } from 'vitest';
import { Child } from '../../../src/tools/lab/child.ts';
import { ROOT } from './shell.ts';

/** Gives what starts `chaos --group` on this machine, outside the cluster. */
export function chaosOn(space) {
  const command = [process.execPath, join(ROOT, 'dist/main.js'), 'chaos', '--group', space.group, '--yes'];
  return (args, env = {}) => {
    const output = { stdout: '', stderr: '' };
    const variables = { ...process.env, AUTOPILOT_NAMESPACE: space.name, ...env };
    const child = new Child([...command, ...args], variables, (line, stream) => (output[stream] += `${line}\n`));
    onTestFinished(() => child.signal('SIGKILL'));
    return { child, output };
  };
}
