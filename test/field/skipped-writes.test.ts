import { beforeAll, describe, expect } from 'vitest';
import { connectTo } from '../../src/tools/lab/client.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { eventually, failedOver, outlast, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { holds, spread } from './support.ts';

const servers = {};
beforeAll(async () => {
  servers.old = await findProgram('redis-server', '7.2');
  servers.new = await findProgram('redis-server', '8');
});

/** A group on Redis 7.2, of which the first `count` replicas have been upgraded. */
async function halfUpgraded(group, count) {
  for (const host of group.hosts) host.plan.redisServer = servers.old;
  const { primary, replicas } = await group.start();
  for (const host of replicas.slice(0, count)) await upgrade(group, host);
  return [primary, ...replicas];
}

async function upgrade(group, host) {
  expect(await host.stop()).toBe(0);
  host.plan.redisServer = servers.new;
  await host.start();
  return group.settled();
}

describe.concurrent('half-way from Redis 7.2 to 8', () => {
  scenario(
    'a replica that skips a write says so, cannot win unnoticed, and is whole after its upgrade',
    { size: 2 },
    async (group) => {
      const [old, newer] = await halfUpgraded(group, 1);
      expect((await old.cli(['doctor'])).stdout).toMatch(
        /WARN +versions .*Redis 7.2.\d+ on redis-\d; Redis 8.*\n.*exact image/,
      );
      await succeed(group, 'switchover', '--to', newer.name);
      await group.settled();
      const client = await connectTo(newer);
      await client.pipeline().hset('a', 'n', 100).hincrbyfloat('a', 'n', 50).exec();
      client.disconnect();
      const { reason, remedy } = await troubleOf(old, 'diverged');
      expect(reason).toContain('has skipped a write');
      expect(remedy).toMatch(/Upgrade this member from Redis 7.2.\d+ to Redis 8/);
      await eventually(
        async () => (await newer.status()).record.roster,
        (it) => it.toMatchObject([{ standing: 'learner' }]),
      );
      expect((await group.cli(['switchover', '--to', old.name])).code).toBe(1);
      expect(await old.redis('HGET', 'a', 'n')).toBe('100');

      // Its snapshot has the primary's id and offset, and would be granted a partial resync.
      await waitFor('a snapshot', () => old.redis('SAVE'));
      await upgrade(group, old);
      expect(await old.redis('HGET', 'a', 'n')).toBe('150');
    },
  );

  scenario('a crash right after a skipped and confirmed write is reported as lossy', {}, async (group) => {
    const [, newer] = await halfUpgraded(group, 1);
    await succeed(group, 'switchover', '--to', newer.name);
    const before = await group.settled();
    const client = await connectTo(newer);
    const replies = await client.pipeline().hset('a', 'n', 100).hincrbyfloat('a', 'n', 50).wait(1, 0).exec();
    newer.killRedis();
    client.disconnect();
    expect(replies[2][1]).toBeGreaterThan(0);
    const { primary, replicas, record } = await failedOver(group, before);
    expect(record.history.at(-1).lossy).toBe(true);
    const value = await primary.redis('HGET', 'a', 'n');
    for (const replica of replicas) expect(await replica.redis('HGET', 'a', 'n')).toBe(value);
  });

  scenario('elections and handovers choose the older server, whatever the priorities', {}, async (group) => {
    const [first, newer, second] = await halfUpgraded(group, 0);
    newer.env.AUTOPILOT_PRIORITY = '200';
    const before = await upgrade(group, newer);
    await outlast(2);
    first.killRedis();
    expect((await failedOver(group, before)).primary.name).toBe(second.name);
    expect((await upgrade(group, second)).primary.name).toBe(first.name);
  });
});

describe.concurrent('a replica whose data differs from its history', () => {
  scenario(
    'syncs in full when it has skipped a write',
    {
      members: { 'redis-1': { redisArgs: ['--rename-command', 'APPEND', ''], env: { AUTOPILOT_PRIORITY: '0' } } },
      size: 2,
    },
    async (group) => {
      const { primary, replicas } = await group.start();
      await spread(primary, replicas, 'whole');
      await primary.redis('APPEND', 'key', ' again');
      await holds(replicas[0], 'whole again');
      await group.settled();
      expect(group.journal.text('redis-1')).toMatch(/diverged: [^]*diverged is over/);
    },
  );

  scenario('is read-only again after `replica-read-only no`, and drops what it has taken', {}, async (group) => {
    const { primary, replicas } = await group.start();
    await spread(primary, replicas, 'ours');
    for (const host of group.hosts) {
      const client = await connectTo(host);
      await client.pipeline().config('SET', 'replica-read-only', 'no').set('key', host.name).exec();
      client.disconnect();
    }
    for (const host of group.hosts) {
      await holds(host, primary.name);
      await eventually(
        () => host.redis('CONFIG', 'GET', 'replica-read-only'),
        (it) => it.toContain('yes'),
      );
    }
    await group.settled();
    for (const replica of replicas) await expect(replica.redis('SET', 'key', 'no')).rejects.toThrow(/READONLY/);
  });
});
