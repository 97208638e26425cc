/**
 * Cleans up after a process that ends without closing its groups: a crash, Ctrl-C, even SIGKILL. A shell in a session
 * of its own remembers the last line that it was sent, and runs it when the pipe from this process closes.
 */
import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';

const REMEMBER_THEN_RUN = 'while IFS= read -r line; do last=$line; done; eval "$last"';

const chores = new Set<{ readonly command: string }>();
let pipe: Socket | undefined;

/** Makes any text one word of a chore. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", `'\\''`).replaceAll('\n', `'"$newline"'`)}'`;
}

/** Leaves a shell command to run if this process ends before it calls the returned function. The newest runs first. */
export function leaveChore(command: string): () => void {
  const chore = { command };
  chores.add(chore);
  publish();
  return () => {
    if (chores.delete(chore)) publish();
  };
}

function publish(): void {
  pipe ??= startJanitor();
  const commands = [...chores].reverse().map((chore) => chore.command);
  pipe.write(`${commands.join('; ')}\n`);
}

function startJanitor(): Socket {
  const shell = spawn('/bin/sh', ['-c', REMEMBER_THEN_RUN], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: process.env.PATH, newline: '\n' },
  });
  shell.unref();
  // Without a janitor, closing a group still cleans up.
  return (shell.stdin as Socket).on('error', () => {}).unref();
}
