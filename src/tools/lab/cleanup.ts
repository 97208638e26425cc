/**
 * Cleans up after a process that ends without closing its groups: a crash, Ctrl-C, even SIGKILL. A shell in a session
 * of its own remembers the last line that it was sent, and runs it when the pipe from this process closes.
 */
import { spawn } from 'node:child_process';
import type { Socket } from 'node:net';

const REMEMBER_THEN_RUN = 'while IFS= read -r line; do last=$line; done; eval "$last"';

const cleanups = new Set<{ readonly command: string }>();
let pipe: Socket | undefined;

/** Makes any text one word of a shell command. */
export function shellWord(text: string): string {
  return `'${text.replaceAll("'", `'\\''`).replaceAll('\n', `'"$newline"'`)}'`;
}

/** Leaves a shell command to run if this process ends before it calls the returned function. The newest runs first. */
export function cleanUpOnExit(command: string): () => void {
  const cleanup = { command };
  cleanups.add(cleanup);
  sendToShell();
  return () => {
    if (cleanups.delete(cleanup)) sendToShell();
  };
}

function sendToShell(): void {
  pipe ??= startShell();
  const commands = [...cleanups].reverse().map((cleanup) => cleanup.command);
  pipe.write(`${commands.join('; ')}\n`);
}

function startShell(): Socket {
  const shell = spawn('/bin/sh', ['-c', REMEMBER_THEN_RUN], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
    env: { PATH: process.env.PATH, newline: '\n' },
  });
  shell.unref();
  // If the shell has died, closing a group still cleans up.
  return (shell.stdin as Socket).on('error', () => {}).unref();
}
