/** What the owners of child processes share. */
import type { Readable } from 'node:stream';

const LONGEST_LINE = 4096;

/** Signals a process that leads its own group, and all that it started. One that has gone is no error. */
export function signalGroup(pid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-pid, signal);
  } catch {
    // Gone already.
  }
}

export function describeExit(code: number | null, signal: NodeJS.Signals | null): string {
  return signal ? `was ended by ${signal}` : `exited with status ${code}`;
}

/** Unlike readline, this holds a bounded amount: the rest of an overlong line is dropped. */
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
