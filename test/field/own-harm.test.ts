/** What the agent's own defaults and retries could do to a healthy Redis. */
import { describe, expect } from 'vitest';
import { connectTo } from '../../src/tools/lab/client.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { eventually, outlast, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { fill, mountFor, says, spread } from './support.ts';

const MIB = 2 ** 20;

function hasBacklog(host, mebibytes) {
  return eventually(
    async () => Number((await host.redis('CONFIG', 'GET', 'repl-backlog-size'))[1]) / MIB,
    (it) => it.toBe(mebibytes),
  );
}

async function overwrite(host, times) {
  const client = await connectTo(host);
  const keys = Object.fromEntries(Array.from({ length: 100 }, (_, at) => [`key:${at}`, 'x'.repeat(10_000)]));
  for (let round = 0; round < times; round++) await client.mset(keys);
  client.disconnect();
}

describe.concurrent('the backlog', () => {
  scenario(
    'leaves a maxmemory of 64mb to the keys, and follows it at run time',
    { size: 2, redisArgs: ['--maxmemory', '64mb'] },
    async (group) => {
      const { primary } = await group.start();
      await overwrite(primary, 100);
      expect(await primary.redis('DBSIZE')).toBe(100);
      expect((await primary.cli(['doctor'])).stdout).not.toContain('backlog');
      await primary.redis('CONFIG', 'SET', 'maxmemory', '512mb');
      await hasBacklog(primary, 32);
      await primary.redis('CONFIG', 'SET', 'repl-backlog-size', '48mb');
      await primary.redis('CONFIG', 'SET', 'maxmemory', '128mb');
      expect((await primary.cli(['doctor'])).stdout).toContain('repl-backlog-size 8mb');
      await outlast(1);
      await hasBacklog(primary, 48);
    },
  );

  scenario(
    'shrinks before the group sets maxmemory, so that no key is evicted',
    { size: 2, redisArgs: ['--maxmemory-policy', 'allkeys-lru'] },
    async (group) => {
      const { primary } = await group.start();
      await overwrite(primary, 100);
      await succeed(group, 'config', 'set', 'maxmemory', '64mb');
      await hasBacklog(primary, 4);
      expect(await primary.redis('DBSIZE')).toBe(100);
    },
  );

  scenario(
    "is left alone where it is the user's",
    { size: 1, mode: 'sidecar', redisArgs: ['--maxmemory', '256mb', '--repl-backlog-size', '64mb'] },
    async (group) => {
      const { primary } = await group.start();
      await hasBacklog(primary, 64);
    },
  );
});

describe.concurrent('a full sync that keeps failing', () => {
  const replica = { env: { AUTOPILOT_PRIORITY: '0' } };

  /** Gives the trouble, once the member has rested twice and the primary has been spared meanwhile. */
  async function backsOff(group, primary, member, cause) {
    await eventually(
      async () => (await troubleOf(member, 'cannot-sync')).reason,
      (it) => it.toMatch(cause),
    );
    await says(group, member, /resting between two full syncs[^]*replica of[^]*resting between two full syncs/);
    // Left to itself, Redis tries again within a second. A look may span the end of a rest, and the next rest is longer.
    await waitFor('two seconds with no full sync', async () => {
      if ((await primary.info('connected_slaves')) !== '0') return false;
      const syncs = await primary.info('sync_full');
      await outlast(2);
      return (await primary.info('sync_full')) === syncs;
    });
  }

  scenario('on an older server is spaced out, and named', { size: 1 }, async (group) => {
    group.hosts[0].plan.redisServer = await findProgram('redis-server', '8');
    const { primary } = await group.start();
    const older = await group.join({ ...replica, redisServer: await findProgram('redis-server', '7.2') });
    await backsOff(group, primary, older, /it runs Redis 7.2.\d+, which cannot read the data of Redis 8/);
  });

  scenario(
    'on a full disk is spaced out, and named',
    { size: 2, network: true, members: { 'redis-1': replica }, env: { AUTOPILOT_BOOTSTRAP_EXPECT: '1' } },
    async (group) => {
      const [primary, small] = group.hosts;
      mountFor(small, '-t', 'tmpfs', '-o', `size=${2 * MIB}`, 'tmpfs', small.dataDir);
      await primary.start();
      await group.settled([primary]);
      await fill(primary, 5000);
      await small.start();
      await backsOff(group, primary, small, /its disk has \d MiB free/);
    },
  );

  scenario(
    'at the output buffer limit is spaced out and named, and works once that is raised',
    {
      size: 1,
      redisArgs: [
        '--client-output-buffer-limit',
        'replica 1mb 1mb 1',
        '--repl-backlog-size',
        '1mb',
        '--rdb-key-save-delay',
        '20000',
        '--repl-rdb-channel',
        'no',
      ],
    },
    async (group, atEnd) => {
      group.hosts[0].plan.redisServer = await findProgram('redis-server', '8');
      const { primary } = await group.start();
      await overwrite(primary, 1);
      let busy = true;
      atEnd(() => void (busy = false));
      const load = (async () => {
        while (busy) await overwrite(primary, 1).then(() => outlast(0.1));
      })();
      load.catch(() => {});
      const member = await group.join({ ...replica, redisServer: primary.plan.redisServer });
      await backsOff(group, primary, member, /output buffer limit/);
      busy = false;
      await load;
      await spread(primary, [member], 'at last');
    },
  );
});

describe.concurrent('the backstop', () => {
  scenario(
    'refuses no write while both replicas are busy for seconds',
    { env: { AUTOPILOT_FAILURE_TIMEOUT: '2s' } },
    async (group) => {
      const { primary, replicas } = await group.start();
      await eventually(
        () => primary.redis('CONFIG', 'GET', 'min-replicas-to-write'),
        (it) => it.toContain('1'),
      );
      const writer = await group.write(10);
      // Redis's count of good replicas depends on where in its second the silence begins.
      for (let round = 0; round < 2; round++) {
        for (const replica of replicas) replica.freeze('redis');
        await outlast(4.3);
        for (const replica of replicas) replica.thaw();
        await eventually(
          () => primary.redis('CONFIG', 'GET', 'min-replicas-to-write'),
          (it) => it.toContain('1'),
        );
      }
      expect(writer.history.refusals.filter(({ error }) => error.includes('NOREPLICAS'))).toEqual([]);
      await spread(primary, replicas, 'caught up');
    },
  );
});
