// When a primary disconnects its clients. The windows are too narrow for a real server to be hit in them at will.
import { expect, test, vi } from 'vitest';
import { ask } from './faults.ts';
import { SEEDS, serving } from './serving.ts';
import { T } from './world.ts';

// Celery waits for the next job before it has acknowledged the last, so the count of blocked clients never dips.
test.each(SEEDS)('a pause does not begin just after a worker has been given a job (seed %i)', (seed) => {
  const { world, primary, all } = serving(seed);
  const { redis } = primary();
  const view = redis.view.bind(redis);
  const jobEveryMs = 60;
  vi.spyOn(redis, 'view').mockImplementation(() => {
    return { ...view(), blockedClients: 1, blockingCalls: Math.floor(world.clock.nowMs / jobEveryMs) };
  });
  world.runFor(T);
  ask(world, 'switchover', null);
  world.runFor(T);
  const pause = all('steer').findLast(({ desired }) => desired.trial);
  expect(pause.atMs % jobEveryMs).toBeGreaterThan(20);
});

test("clients are not disconnected while a backup's loader is one of them", () => {
  const { world, primary, all } = serving(1);
  const { agent, name } = primary();
  vi.spyOn(agent, 'load').mockImplementation(() => {});
  ask(world, 'restore', name);
  world.runFor(2 * T);
  expect([all('load').length, all('disconnectClients').length]).toEqual([1, 0]);
  agent.observe({ kind: 'loadFailed', reason: 'the bucket is gone' });
  world.runFor(T);
  expect(all('disconnectClients')).toHaveLength(1);
});
