import { setTimeout as sleep } from 'node:timers/promises';
import { expect } from 'vitest';
import { connectTo } from '../../src/tools/lab/client.ts';
import { failedOver, outlast, scenario, succeed } from '../support/scenario.ts';

const env = { AUTOPILOT_FAILURE_TIMEOUT: undefined };

/** A worker that writes all through each job. `ended` tells what it was doing when its connection closed. */
async function startWorker(primary, { jobMs, restMs }) {
  const [worker, producer] = await Promise.all([connectTo(primary), connectTo(primary)]);
  let doing;
  let jobs = 0;
  const work = async () => {
    for (; ; jobs++) {
      doing = 'waiting for a job';
      // The first rest is long enough for the agent to have seen the worker.
      const rest = jobs === 0 ? outlast(2) : sleep(restMs);
      await Promise.all([worker.blpop('jobs', 0), rest.then(() => producer.rpush('jobs', 'job'))]);
      doing = 'a job';
      for (const endsAtMs = Date.now() + jobMs; Date.now() < endsAtMs; await sleep(1)) await worker.incr('steps');
    }
  };
  const ended = work().catch(() => doing);
  await outlast(2);
  return { ended };
}

scenario('a planned move comes between two jobs of a worker that is mostly busy', { env }, async (group) => {
  let settled = await group.start();
  const restart = async ({ primary }) => [await primary.stop(), await primary.start()];
  const switchOver = () => succeed(group, 'switchover');
  for (const move of [switchOver, restart, switchOver]) {
    const { ended } = await startWorker(settled.primary, { jobMs: 450, restMs: 150 });
    await move(settled);
    expect(await ended).toBe('waiting for a job');
    settled = await failedOver(group, settled);
  }
});

scenario('a worker that never rests does not hold a switchover up for good', { env }, async (group) => {
  const before = await group.start();
  const { ended } = await startWorker(before.primary, { jobMs: Infinity, restMs: 0 });
  await succeed(group, 'switchover');
  expect(await ended).toBe('a job');
  expect((await failedOver(group, before)).primary).not.toBe(before.primary);
});

scenario('a client that is blocked by WAIT now and then does not hide the moment', { env }, async (group) => {
  let settled = await group.start();
  for (let move = 0; move < 2; move++) {
    const { ended } = await startWorker(settled.primary, { jobMs: 300, restMs: 150 });
    await settled.primary.redis('WAIT', 3, 2000);
    await succeed(group, 'switchover');
    expect(await ended).toBe('waiting for a job');
    settled = await failedOver(group, settled);
  }
});
