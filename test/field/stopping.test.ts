import { mkdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { Redis } from 'ioredis';
import { describe, expect } from 'vitest';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { expectPromisesKept, failedOver, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { becomes, fill, holds, promotionsOf, spread } from './support.ts';

describe.concurrent('a primary that gets SIGTERM', () => {
  const alone = { size: 1, env: { AUTOPILOT_ABSENT_TIMEOUT: '1s', AUTOPILOT_STOP_TIMEOUT: '6s' } };
  for (const [state, failures] of [
    ['still syncing', 0],
    ['between failed syncs', 2],
  ]) {
    scenario(`does not hand over to a new replica that is ${state}`, alone, async (group) => {
      const { primary } = await group.start();
      await fill(primary, 1_000);
      await spread(primary, [], 'only copy');
      await primary.redis('CONFIG', 'SET', 'rdb-key-save-delay', 100_000);
      const newcomer = await group.join();
      const obstacle = join(newcomer.dataDir, 'dump.rdb');
      await becomes(newcomer, 'master_sync_in_progress', '1');
      for (let failed = 0; failed < failures; failed++) {
        await waitFor('a sync to break', () => primary.redis('CLIENT', 'KILL', 'TYPE', 'replica'));
      }
      // From here on each sync fails as it ends, since the snapshot cannot take the place of a folder.
      if (failures > 0) mkdirSync(obstacle);
      // A sync that is under way keeps its pace, and the primary's last save is quick.
      await primary.redis('CONFIG', 'SET', 'rdb-key-save-delay', 0);
      expect((await newcomer.http('/readyz')).code).toBe(503);

      // It leaves with the only copy.
      expect(await primary.stop()).toBe(1);
      await troubleOf(newcomer, 'would-lose-data');
      expect((await newcomer.http('/readyz')).code).toBe(503);
      expect(promotionsOf(group, newcomer)).toBe(0);
      rmSync(obstacle, { recursive: true, force: true });
      const { record } = await group.start();
      expect(record.lossyEpoch).toBe(0);
      await holds(newcomer, 'only copy');
    });
  }

  scenario('is not followed while its Redis takes long to shut down', {}, async (group) => {
    const before = await group.start();
    const { primary, replicas } = before;
    await fill(primary, 1_000);
    const writer = await group.write(10);
    await primary.redis('CONFIG', 'SET', 'rdb-key-save-delay', 100_000);
    primary.agent.signal('SIGTERM');
    await failedOver(group, before, replicas);
    expect((await expectPromisesKept(group, writer, replicas)).lost).toEqual([]);
    expect(primary.agent.running).toBe(true);
  });
});

describe.concurrent('a group that serves no stale data, and has no persistence', () => {
  const redisArgs = ['--replica-serve-stale-data', 'no', '--save', ''];
  scenario('keeps its data when all members are stopped in turn', { redisArgs }, async (group) => {
    const { primary, replicas } = await group.start();
    await spread(primary, replicas, 'kept');
    for (const host of [primary, ...replicas]) expect(await host.stop()).toBe(0);
    const after = await group.start();
    expect(after.record.lossyEpoch).toBe(0);
    await holds(after.primary, 'kept');
  });
});

describe.concurrent('a replica whose Redis takes long to shut down', () => {
  scenario('is not chosen meanwhile', {}, async (group) => {
    const { primary, replicas } = await group.start();
    // It would win a tie, by its name.
    const [leaving, staying] = replicas;
    await fill(primary, 1_000);
    await spread(primary, replicas, 'kept');
    await leaving.redis('CONFIG', 'SET', 'rdb-key-save-delay', 100_000);
    leaving.agent.signal('SIGTERM');
    await group.settled([primary, staying]);
    primary.killRedis();
    await waitFor('a failover', async () => (await staying.status()).writable);
    expect(leaving.agent.running).toBe(true);
    expect(promotionsOf(group, leaving)).toBe(0);
    await holds(staying, 'kept');
  });
});

describe.concurrent('clients of a demoted primary', () => {
  scenario('are disconnected, whether idle, blocked or subscribed, and recover', { size: 2 }, async (group) => {
    const { primary, replicas } = await group.start();
    const sentinels = group.hosts.map(({ host, plan }) => ({ host, port: plan.sentinelPort }));
    const application = () =>
      new Redis({ sentinels, name: group.name, maxRetriesPerRequest: null }).on('error', () => {});
    const [worker, listener, idle] = [application(), application(), await connectTo(primary)];
    try {
      const messages = [];
      await listener.on('message', (_channel, message) => messages.push(message)).subscribe('news');
      const job = worker.blpop('jobs', 0).catch((error) => error.message);
      await becomes(primary, 'blocked_clients', '1');

      await succeed(group, 'switchover');
      await waitFor('the idle client to be disconnected', () => idle.status === 'end');
      await waitFor('the subscriber to move', () => replicas[0].redis('PUBLISH', 'news', 'moved'));
      await waitFor('the message', () => messages.includes('moved'));
      await replicas[0].redis('RPUSH', 'jobs', 'job');
      expect(await job).toEqual(['jobs', 'job']);
    } finally {
      for (const client of [worker, listener, idle]) client.disconnect();
    }
  });
});
