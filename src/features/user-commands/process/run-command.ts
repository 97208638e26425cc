/** Runs one of the user's commands, in a process group of its own, until it exits or times out. */
import { spawn, type ChildProcess } from 'node:child_process';
import { describeError, errorCode } from '../../../base/errors.ts';
import { expandVariables } from '../../../config/expand.ts';
import type { CommandLine } from '../../../config/commands.ts';
import { formatDuration } from '../../../config/kinds.ts';
import type { Environment } from '../../../config/setting.ts';
import { describeExit, readLines, signalGroup } from '../../../base/child-process.ts';

const MOST_LINES = 200;

/** How long to wait for the output to end after an exit. A process that was left in the background may hold it open. */
const OUTPUT_GRACE_MS = 200;

export interface CommandOptions {
  readonly env: Environment;
  readonly timeoutMs: number;
  readonly signal?: AbortSignal | undefined;
  readonly onLine: (line: string, stream: 'stdout' | 'stderr') => void;
}

export interface CommandResult {
  readonly outcome: 'ok' | 'failed' | 'timeout' | 'aborted';
  /** Completes a sentence about the command: "exited with status 1". */
  readonly summary: string;
  readonly durationMs: number;
}

export type CommandExit = Omit<CommandResult, 'durationMs'>;

export function launch(command: CommandLine, env: Environment): ChildProcess {
  const [program = '', ...args] =
    typeof command === 'string' ? ['/bin/sh', '-c', command] : command.map((word) => expandVariables(word, env, 'it'));
  return spawn(program, args, { env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
}

export function notStarted(error: unknown): CommandExit {
  const path = error instanceof Error && 'path' in error ? String(error.path) : 'the program';
  const causes: Record<string, string> = { ENOENT: `${path} was not found`, EACCES: `${path} is not executable` };
  const cause = causes[errorCode(error) ?? ''] ?? describeError(error).replace(/\.$/, '');
  return { outcome: 'failed', summary: `could not start: ${cause}` };
}

function awaitExit(child: ChildProcess, { timeoutMs, signal }: CommandOptions): Promise<CommandExit> {
  return new Promise((resolve) => {
    let exit: CommandExit | undefined;
    const finish = (): void => {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      child.stdout?.destroy();
      child.stderr?.destroy();
      if (exit) resolve(exit);
    };
    const end = (first: CommandExit): void => {
      if (exit) return;
      exit = first;
      clearTimeout(timer);
      timer = setTimeout(finish, OUTPUT_GRACE_MS);
    };
    const kill = (why: CommandExit): void => {
      if (!exit && child.pid !== undefined) signalGroup(child.pid, 'SIGKILL');
      end(why);
    };
    const abort = (): void => kill({ outcome: 'aborted', summary: 'was cancelled' });
    const timeOut = (): void => kill({ outcome: 'timeout', summary: `timed out after ${formatDuration(timeoutMs)}` });
    let timer = setTimeout(timeOut, timeoutMs);
    signal?.addEventListener('abort', abort);
    child.on('error', (error) => end(notStarted(error)));
    child.on('exit', (code, by) => end({ outcome: code === 0 ? 'ok' : 'failed', summary: describeExit(code, by) }));
    child.on('close', finish);
  });
}

async function run(command: CommandLine, options: CommandOptions): Promise<CommandExit> {
  if (options.signal?.aborted) return { outcome: 'aborted', summary: 'was cancelled' };
  const child = launch(command, options.env);
  const streams = [child.stdout, child.stderr].flatMap((stream) => stream ?? []);
  let lines = 0;
  const onLine = (line: string, from: 'stdout' | 'stderr'): void => {
    if (++lines <= MOST_LINES) return options.onLine(line, from);
    if (lines > MOST_LINES + 1) return;
    // The notice counts as standard output, so that a sensor does not take a line from the middle for its last.
    options.onLine(`(output after ${MOST_LINES} lines is left out)`, 'stdout');
    // The rest is read and dropped, so that the command does not block on a full pipe.
    for (const stream of streams) stream.removeAllListeners('data').on('data', () => {});
  };
  for (const stream of streams)
    readLines(stream, (line) => onLine(line, stream === child.stdout ? 'stdout' : 'stderr'));
  return awaitExit(child, options);
}

/** Never rejects. */
export async function runCommand(command: CommandLine, options: CommandOptions): Promise<CommandResult> {
  const startedMs = performance.now();
  const exit = await run(command, options).catch(notStarted);
  return { ...exit, durationMs: performance.now() - startedMs };
}
