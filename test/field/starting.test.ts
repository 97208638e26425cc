import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { Writer } from '../../src/tools/lab/writer.ts';
import { expectPromisesKept, failedOver, outlast, save, scenario, troubleOf } from '../support/scenario.ts';
import { sharedStore } from '../support/shared.ts';
import { fill, holds, NO_PERSISTENCE, spread } from './support.ts';

/** For a long run: FOUNDINGS=100 npx vitest run test/field/starting -t "at once" --testTimeout 0 */
const FOUNDINGS = Number(process.env.FOUNDINGS ?? 3);

describe.concurrent('starting', () => {
  const eager = { store: 'consul', env: { AUTOPILOT_BOOTSTRAP_EXPECT: '1' } };
  scenario('members that all start at once, each ready to found a group, never make two', eager, async (group) => {
    const store = await sharedStore('consul');
    const groupIds = new Set();
    for (let founding = 0; founding < FOUNDINGS; founding++) {
      const writer = new Writer({ targets: () => group.hosts, intervalMs: 10 });
      try {
        groupIds.add((await group.start()).record.groupId);
        await expectPromisesKept(group, writer);
      } finally {
        await writer.stop();
      }
      await Promise.all(group.hosts.map((host) => host.wipe()));
      await store.deleteRecord(group.name);
    }
    expect(groupIds.size).toBe(FOUNDINGS);
  });

  const forgetful = { mode: 'sidecar', redisArgs: NO_PERSISTENCE };
  scenario("the primary's Redis is back, blank, before anyone has noticed", forgetful, async (group) => {
    const before = await group.start();
    const { primary } = before;
    const writer = await group.write(10);
    for (const host of group.hosts) host.freeze('agent');
    primary.killRedis();
    await waitFor('a blank Redis', async () => (await primary.redis('DBSIZE')) === 0);
    // The replicas dial it every second.
    await outlast(1.5);
    for (const host of group.hosts) host.thaw();
    expect((await failedOver(group, before)).primary.name).not.toBe(primary.name);
    await expectPromisesKept(group, writer);
  });

  const slow = ['--key-load-delay', '20000', '--loading-process-events-interval-bytes', '1024'];
  const impatient = { size: 1, env: { AUTOPILOT_BUSY_TIMEOUT: '2s' } };
  scenario(
    'a long sync or load is live, not ready, never cut short, and refuses no write',
    impatient,
    async (group) => {
      const { primary } = await group.start();
      await fill(primary, 200);
      const writer = await group.write(10);
      const replica = await group.join({ redisArgs: slow });
      const outlastLoading = async () => {
        const loading = async () => {
          const codes = await Promise.all(['/livez', '/readyz'].map(async (path) => (await replica.http(path)).code));
          return (await replica.info('loading')) === '1' && codes;
        };
        expect(await waitFor('Redis to load', loading)).toEqual([200, 503]);
        const runId = await replica.info('run_id');
        await group.settled();
        expect(await replica.info('run_id')).toBe(runId);
      };
      await outlastLoading();
      expect(await primary.info('sync_full')).toBe('1');
      expect(writer.history.refusals).toEqual([]);

      expect(await replica.stop()).toBe(0);
      await replica.start();
      await outlastLoading();
      expect((await expectPromisesKept(group, writer)).refused).toEqual([]);
    },
  );
});

describe.concurrent('when all members restart', () => {
  for (const [persistence, redisArgs] of [
    ['an AOF', ['--appendonly', 'yes', '--save', '']],
    ['no persistence', NO_PERSISTENCE],
  ]) {
    scenario(`a clean stop with ${persistence} loses nothing, and is not lossy`, { redisArgs }, async (group) => {
      await group.start();
      const writer = await group.write(10);
      expect(await Promise.all(group.hosts.map((host) => host.stop()))).toEqual([0, 0, 0]);
      await group.start();
      expect((await expectPromisesKept(group, writer)).lost).toEqual([]);
    });
  }

  scenario('after a crash, the newest snapshot wins over the old primary', {}, async (group) => {
    const { primary, replicas } = await group.start();
    for (const host of [primary, ...replicas]) {
      await spread(primary, replicas, `saved by ${host.name}`);
      await save(host);
    }
    for (const host of group.hosts) host.freeze();
    await Promise.all(group.hosts.map((host) => host.kill()));
    const after = await group.start();
    expect(after.record.history.at(-1)).toMatchObject({ to: replicas[1].name, lossy: true });
    for (const host of group.hosts) await holds(host, `saved by ${replicas[1].name}`);
  });

  scenario('after a crash with no persistence, the loss is reported', { redisArgs: NO_PERSISTENCE }, async (group) => {
    const { primary, replicas } = await group.start();
    await spread(primary, replicas, 'doomed');
    for (const host of group.hosts) host.freeze();
    await Promise.all(group.hosts.map((host) => host.kill()));
    const after = await group.start();
    expect(after.record.history.at(-1).lossy).toBe(true);
    await spread(after.primary, after.replicas, 'new');
  });

  scenario('from three to one and back, the stale two wait for the one that went on', {}, async (group) => {
    const { primary, replicas } = await group.start();
    await spread(primary, replicas, 'stale');
    for (const replica of replicas) expect(await replica.stop()).toBe(0);
    await group.settled([primary]);
    await spread(primary, [], 'newer');
    await save(primary);
    await primary.kill();

    await Promise.all(replicas.map((replica) => replica.start()));
    for (const replica of replicas) {
      expect((await troubleOf(replica, 'no-quorum')).remedy).toContain('failover --force');
      await expect(replica.redis('SET', 'key', 'forked')).rejects.toThrow(/READONLY/);
    }
    await group.start();
    for (const host of group.hosts) await holds(host, 'newer');
  });
});
