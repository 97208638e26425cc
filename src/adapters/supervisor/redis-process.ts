/** One run of Redis, whether this agent started it or adopted it. */
import { spawn } from 'node:child_process';
import { closeSync } from 'node:fs';
import { describeError } from '../../base/errors.ts';
import { describeExit } from '../../base/child-process.ts';
import type { Orphan } from './orphan.ts';
import type { RedisOutput } from './output.ts';
import type { RedisPlan } from '../redis-conf/plan.ts';
import { redisArguments } from './prepare.ts';

const ORPHAN_POLL_MS = 100;

export interface Exit {
  /** Completes a sentence about Redis. */
  readonly summary: string;
  /** Redis gave up by itself, rather than being told to stop or killed. */
  readonly failed: boolean;
}

export interface RedisProcess {
  /** Also the id of its process group. Undefined if it could not be started. */
  readonly pid: number | undefined;
  readonly exited: Promise<Exit>;
  /** Stops keeping the agent's process alive. */
  release(): void;
}

export function spawnRedis(plan: RedisPlan, output: RedisOutput): RedisProcess {
  const [program = 'redis-server', ...wrapped] = plan.program;
  const out = output.beginRun();
  // Detached, so that a terminal's Ctrl-C reaches only the agent, which hands over before it stops Redis.
  const child = spawn(program, [...wrapped, ...redisArguments(plan.settings.dataDir)], {
    detached: true,
    stdio: ['ignore', out, out],
  });
  if (out !== 'pipe') closeSync(out);
  const streams = [child.stdout, child.stderr].flatMap((stream) => stream ?? []);
  for (const stream of streams) output.follow(stream);
  const exited = new Promise<Exit>((resolve) => {
    child.on('error', (error) => resolve({ summary: `could not be run (${describeError(error)})`, failed: true }));
    child.on('exit', (code, signal) => resolve({ summary: describeExit(code, signal), failed: !!code }));
  });
  const release = (): void => {
    child.unref();
    for (const stream of streams) stream.destroy();
  };
  return { pid: child.pid, exited, release };
}

/** Only a parent is told of an exit, so an adopted Redis is polled. */
export function adoptRedis(orphan: Orphan): RedisProcess {
  let timer: NodeJS.Timeout;
  const exited = new Promise<Exit>((resolve) => {
    timer = setInterval(() => {
      if (orphan.isAlive()) return;
      clearInterval(timer);
      resolve({ summary: 'exited', failed: false });
    }, ORPHAN_POLL_MS);
  });
  return { pid: orphan.pid, exited, release: () => clearInterval(timer) };
}
