import { spawn, type ChildProcess } from 'node:child_process';
import { closeSync, openSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import pRetry from 'p-retry';
import { describeError, UserError } from '../../../base/errors.ts';

const START_TIMEOUT_MS = 90_000;

/** A server process that cannot outlive this one. Its output goes to a log file in `dir`. */
export class Daemon {
  private child: ChildProcess | null = null;
  private exited: Promise<void> = Promise.resolve();
  private readonly logFile: string;

  constructor(
    private readonly program: string,
    private readonly args: readonly string[],
    dir: string,
  ) {
    this.logFile = join(dir, `${basename(program)}.log`);
  }

  get pids(): number[] {
    return this.child?.pid === undefined ? [] : [this.child.pid];
  }

  /** Resolves once `probe` does. If that never happens, the process is stopped. */
  async start(probe: () => Promise<unknown>): Promise<void> {
    const log = openSync(this.logFile, 'a');
    // A bare environment, so that the user's own ETCD_*, CONSUL_* or proxy variables do not steer it.
    const env = { PATH: process.env.PATH };
    const child = spawn(this.program, this.args, { stdio: ['ignore', log, log], env, detached: true });
    closeSync(log);
    this.child = child;
    tieToThisProcess(child);

    const gone = new AbortController();
    child.once('error', (error) => gone.abort(error));
    child.once('exit', (code, signal) => gone.abort(new Error(`it exited with ${signal ?? code}`)));
    this.exited = new Promise((resolve) => gone.signal.addEventListener('abort', () => resolve()));

    try {
      const { signal } = gone;
      await pRetry(probe, { retries: Infinity, factor: 1, minTimeout: 100, maxRetryTime: START_TIMEOUT_MS, signal });
    } catch (error) {
      await this.stop();
      const lastLines = readFileSync(this.logFile, 'utf8').trim().split('\n').slice(-5).join('\n');
      throw new UserError(
        `${this.program} did not start: ${describeError(error)}.`,
        `Mend what the end of its log says:\n${lastLines}`,
      );
    }
  }

  signal(signal: NodeJS.Signals): void {
    this.child?.kill(signal);
  }

  async stop(): Promise<void> {
    this.signal('SIGKILL');
    await this.exited;
  }
}

/** A shell waits on a pipe from this process. The kernel closes that pipe however this process ends, even by SIGKILL. */
function tieToThisProcess(child: ChildProcess): void {
  if (child.pid === undefined) return;
  const guard = spawn('/bin/sh', ['-c', 'read -r _; kill -9 "$0"', String(child.pid)], {
    stdio: ['pipe', 'ignore', 'ignore'],
    detached: true,
  });
  guard.once('error', () => child.kill('SIGKILL'));
  child.once('exit', () => guard.kill('SIGKILL'));
}
