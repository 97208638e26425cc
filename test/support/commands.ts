import { execFile } from 'node:child_process';
import { findProgram } from './programs.ts';

/** Gives what the program printed. The error of a failure has what it wrote to stderr. */
export function outputOf(program, args, env, input = '') {
  return new Promise((resolve, reject) => {
    const child = execFile(program, args, { env }, (error, stdout) => (error ? reject(error) : resolve(stdout)));
    child.stdin.on('error', () => {}).end(input);
  });
}

/** Gives a function that runs Helm in this namespace, with values for a command that takes them. */
export async function helmIn(namespace, env, version?) {
  const program = await findProgram('helm', version);
  return (args, values?) =>
    outputOf(program, ['-n', namespace, ...args, ...(values ? ['-f', '-'] : [])], env, JSON.stringify(values));
}
