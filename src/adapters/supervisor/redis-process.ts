/** One run of Redis, whether this agent started it or adopted it. */
import { spawn } from 'node:child_process';
import { closeSync } from 'node:fs';
import { describeError } from '../../base/errors.ts';
import { describeExit } from '../../base/child-process.ts';
import type { OrphanedRedis } from './orphan.ts';
import type { RedisOutput } from './output.ts';
import type { RedisPlan } from '../redis-conf/plan.ts';
import { redisArguments } from './prepare.ts';

const ORPHAN_POLL_MS = 100;

export interface RedisExit {
  /** How Redis ended, as the rest of a sentence that starts with "Redis": "exited with status 1". */
  readonly summary: string;
  /** Redis exited with an error or could not be run. False if it was stopped or killed. */
  readonly failed: boolean;
}

export interface RedisProcess {
  /** Also the id of its process group. Undefined if it could not be started. */
  readonly pid: number | undefined;
  readonly exited: Promise<RedisExit>;
  /** Stops keeping the agent's process alive. */
  release(): void;
}

export function spawnRedis(plan: RedisPlan, output: RedisOutput): RedisProcess {
  const [program = 'redis-server', ...wrapped] = plan.program;
  const out = output.beginRun();
  // Redis is detached, so that a terminal's Ctrl-C reaches only the agent, which hands over before it stops Redis.
  const child = spawn(program, [...wrapped, ...redisArguments(plan.settings.dataDir)], {
    detached: true,
    stdio: ['ignore', out, out],
  });
  if (out !== 'pipe') closeSync(out);
  const streams = [child.stdout, child.stderr].flatMap((stream) => stream ?? []);
  for (const stream of streams) output.follow(stream);
  const exited = new Promise<RedisExit>((resolve) => {
    child.on('error', (error) => resolve({ summary: `could not be run (${describeError(error)})`, failed: true }));
    child.on('exit', (code, signal) => resolve({ summary: describeExit(code, signal), failed: !!code }));
  });
  const release = (): void => {
    child.unref();
    for (const stream of streams) stream.destroy();
  };
  return { pid: child.pid, exited, release };
}

/** An adopted Redis's process is polled, because only its parent is told of its exit. */
export function adoptRedis(orphan: OrphanedRedis): RedisProcess {
  let timer: NodeJS.Timeout;
  const exited = new Promise<RedisExit>((resolve) => {
    timer = setInterval(() => {
      if (orphan.isAlive()) return;
      clearInterval(timer);
      resolve({ summary: 'exited', failed: false });
    }, ORPHAN_POLL_MS);
  });
  return { pid: orphan.pid, exited, release: () => clearInterval(timer) };
}
