/** Helpers for code that starts child processes. */
import type { ChildProcess } from 'node:child_process';
import type { Readable } from 'node:stream';

const LONGEST_LINE = 4096;

declare global {
  /** Set by the launcher, src/main.ts, which is bundled apart from all other code. */
  var forkRunningCode: (args: readonly string[]) => ChildProcess;
}

/**
 * Runs a command of redis-autopilot in a child process, with an IPC channel and a pipe for its standard error. The child
 * runs the same code as this process, even after an upgrade in place. Its standard output is dropped: a child that
 * inherited this process's output would make that blocking, for this process too.
 */
export function forkOwnCommand(args: readonly string[]): ChildProcess {
  return globalThis.forkRunningCode(args);
}

/** Signals the process group that `pid` leads, which holds all that the process started. */
export function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-pid, signal);
  } catch {
    // The group has exited already.
  }
}

export function describeExit(code: number | null, signal: NodeJS.Signals | null): string {
  return signal ? `was ended by ${signal}` : `exited with status ${code}`;
}

/** Calls `onLine` for each line, cut to LONGEST_LINE. Node's readline would buffer an endless line without bound. */
export function readLines(stream: Readable, onLine: (line: string) => void): void {
  let partial = '';
  const flush = (): void => {
    if (partial) onLine(partial);
    partial = '';
  };
  stream.setEncoding('utf8');
  stream.on('data', (chunk: string) => {
    const lines = (partial + chunk).split(/\r?\n/);
    partial = (lines.pop() ?? '').slice(0, LONGEST_LINE);
    for (const line of lines) onLine(line.slice(0, LONGEST_LINE));
  });
  stream.on('end', flush).on('close', flush).on('error', flush);
}
