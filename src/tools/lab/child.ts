import { execFile, spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { errorCode } from '../../base/errors.ts';
import { cleanUpOnExit } from './cleanup.ts';

export type Env = Readonly<Record<string, string | undefined>>;

export interface CommandOutput {
  /** Null after a signal. */
  readonly code: number | null;
  readonly stdout: string;
  readonly stderr: string;
}

/** A process that never outlives the lab. It has a session of its own, so a terminal's Ctrl-C passes it by. */
export class Child {
  /** Gives the exit code, or null after a signal. */
  readonly exited: Promise<number | null>;
  readonly pid: number | undefined;
  running = true;
  private readonly drained: Promise<unknown>;

  constructor(command: readonly string[], env: Env, onLine: (line: string, stream: 'stdout' | 'stderr') => void) {
    const [program = '', ...args] = command;
    const child = spawn(program, args, { env, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    const pid = (this.pid = child.pid);
    const done = pid ? cleanUpOnExit(`kill -STOP ${pid}; kill -KILL $(pgrep -P ${pid}) ${pid}`) : undefined;
    for (const stream of ['stdout', 'stderr'] as const) {
      createInterface(child[stream]).on('line', (line) => onLine(line, stream));
    }
    this.drained = new Promise((resolve) => child.once('close', resolve));
    this.exited = new Promise((resolve) => {
      const end = (code: number | null): void => {
        this.running = false;
        done?.();
        resolve(code);
      };
      child.once('exit', end).once('error', (error) => {
        onLine(error.message, 'stderr');
        end(127);
      });
    });
  }

  /** Runs a command to its end, or kills it after a minute. */
  static async run(command: readonly string[], env: Env): Promise<CommandOutput> {
    const output = { stdout: '', stderr: '' };
    const child = new Child(command, env, (line, stream) => (output[stream] += `${line}\n`));
    const timer = setTimeout(() => void child.killWithChildren(), 60_000);
    await child.drained;
    clearTimeout(timer);
    return { code: await child.exited, ...output };
  }

  signal(signal: NodeJS.Signals): void {
    if (this.running) signalProcess(this.pid, signal);
  }

  /** It is stopped first, so that it neither sees its children die nor starts another. */
  async killWithChildren(): Promise<void> {
    if (!this.running) return;
    this.signal('SIGSTOP');
    for (const pid of await childrenOf(this.pid)) signalProcess(pid, 'SIGKILL');
    this.signal('SIGKILL');
    await this.exited;
  }
}

/** pgrep fails when it finds none, so only its output counts. */
function childrenOf(pid: number | undefined): Promise<number[]> {
  return new Promise((resolve) => {
    execFile('pgrep', ['-P', String(pid)], (_, found) => resolve(found.match(/\d+/g)?.map(Number) ?? []));
  });
}

/** False if there is no such process. */
export function signalProcess(pid: number | undefined, signal: NodeJS.Signals | 0): boolean {
  try {
    return !!pid && process.kill(pid, signal);
  } catch (error) {
    if (errorCode(error) === 'ESRCH') return false;
    throw error;
  }
}
