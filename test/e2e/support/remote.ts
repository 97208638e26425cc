import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { build } from 'esbuild';

/** The first line of input is the program, so it needs no image or volume of its own. */
const LOADER = `readline.createInterface({ input: process.stdin })
  .on('line', (line) => (globalThis.answer ? answer(line) : new Function('require', JSON.parse(line))(require)))
  .on('close', () => process.exit())`;

/** A program with all that it imports, as one text. */
export async function bundled(file, options) {
  const { outputFiles } = await build({
    entryPoints: [file],
    bundle: true,
    write: false,
    platform: 'node',
    ...options,
  });
  return outputFiles[0].text;
}

/**
 * Starts a program of this folder that calls `answerRequests`. `command` runs the arguments that follow it in a
 * container, with input attached.
 */
export async function startRemote([program, ...args], name) {
  const text = await bundled(join(import.meta.dirname, name));
  const child = spawn(program, [...args, 'node', '-e', LOADER], { stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const send = (message) => child.stdin.write(`${JSON.stringify(message)}\n`);
  send(text);
  return {
    async ask(request, argument) {
      send([request, argument]);
      const line = await lines.next();
      const { value, error } = line.done ? { error: `${name} has exited.` } : JSON.parse(line.value);
      if (error) throw new Error(error);
      return value;
    },
    stop: () => child.stdin.end(),
  };
}
