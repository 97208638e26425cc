// The test stands in for the kubelet: it runs the example's liveness probe, and kills Redis when that fails.
import { existsSync } from 'node:fs';
import { expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { holds, spread } from '../field/support.ts';
import { failedOver, scenario, troubleOf } from '../support/scenario.ts';
import { makeImage, runInContainer } from './container.ts';

const options = { size: 2, mode: 'sidecar', env: { AUTOPILOT_BUSY_TIMEOUT: '2s' } };

async function hangPrimary(group) {
  const image = await makeImage(group.dir);
  const probes = new Map(group.hosts.map((host) => [host, runInContainer(host, image)]));
  const before = await group.start();
  const { primary: host, replicas } = before;
  await spread(host, replicas, 'kept');
  const runId = await host.info('run_id');
  host.freeze('redis');
  await waitFor('the probe to fail', async () => (await probes.get(host)()) === 'fails');
  for (const replica of replicas) expect(await probes.get(replica)()).toBe('passes');
  return { before, host, runId, probe: probes.get(host) };
}

scenario('a hung Redis fails its probe, and the next passes it though the agent has died', options, async (group) => {
  const { before, host, probe } = await hangPrimary(group);
  expect((await troubleOf(host, 'redis-down')).remedy).toMatch(/The agent restarts it.*delete its pod/);
  await host.signalAgent('SIGKILL');
  host.killRedis();
  await waitFor('the next Redis', () => host.redis('PING'));
  expect(existsSync(host.env.AUTOPILOT_RESTART_FILE)).toBe(true);
  expect(await probe()).toBe('passes');

  await host.start();
  expect((await failedOver(group, before)).record.history.at(-1)).toMatchObject({
    cause: 'unresponsive',
    lossy: false,
  });
  await holds(host, 'kept');
  expect(existsSync(host.env.AUTOPILOT_RESTART_FILE)).toBe(false);
});

scenario('a hung Redis that answers again before the kubelet acts is spared', options, async (group) => {
  const { before, host, runId, probe } = await hangPrimary(group);
  host.thaw();
  await failedOver(group, before);
  expect(await probe()).toBe('passes');
  expect(await host.info('run_id')).toBe(runId);
});
