import { cpSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { readState } from '../../src/adapters/data-dir/state.ts';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { AOF, backupNow, useBackups } from '../backup/support.ts';
import { failedOver, MODES, scenario } from '../support/scenario.ts';
import { becomes, holds, spread } from './support.ts';

const stopAll = async (group) =>
  expect(await Promise.all(group.hosts.map((host) => host.stop()))).toEqual(group.hosts.map(() => 0));

async function aofIsWritten(host) {
  await waitFor('the AOF', async () =>
    /aof_rewrite_in_progress:0\s+aof_rewrite_scheduled:0[^]*aof_buffer_length:0/.test(await host.redis('INFO')),
  );
}

describe.concurrent.each(MODES)('a clean stop in %s mode', (mode) => {
  scenario(
    'is followed by the newer data, after `CONFIG SET appendonly no`',
    { mode, redisArgs: AOF, size: 2 },
    async (group) => {
      const { primary, replicas } = await group.start();
      await spread(primary, replicas, '100');
      for (const host of group.hosts) await host.redis('CONFIG', 'SET', 'appendonly', 'no');
      await spread(primary, replicas, '999');
      await stopAll(group);
      const { record } = await group.start();
      for (const host of group.hosts) await holds(host, '999');
      expect(record.lossyEpoch).toBe(0);
    },
  );

  for (const [file, redisArgs] of [
    ['appendonlydir', AOF],
    ['dump.rdb', []],
  ]) {
    scenario(
      `vouches for the ${file} that it left, and for no other with as many keys`,
      { mode, redisArgs, size: 1 },
      async (group) => {
        const { primary: host } = await group.start();
        const [path, kept] = [join(host.dataDir, file), join(group.dir, 'kept')];
        await host.redis('SET', 'key', '100');
        await stopAll(group);
        cpSync(path, kept, { recursive: true });
        expect((await group.start()).record.lossyEpoch).toBe(0);
        await host.redis('SET', 'key', '999');
        await stopAll(group);
        rmSync(path, { recursive: true });
        cpSync(kept, path, { recursive: true });
        const { record } = await group.start();
        await holds(host, '100');
        expect(record.history.at(-1).lossy).toBe(true);
      },
    );
  }
});

describe.concurrent('an AOF that is still loading when the agent first looks', () => {
  const slow = { size: 2, redisArgs: [...AOF, '--key-load-delay', '300'] };
  scenario("counts as the one that a replica's clean stop left, so nothing is set aside", slow, async (group) => {
    const { primary, replicas } = await group.start();
    const [replica] = replicas;
    await aofIsWritten(replica);
    const client = await connectTo(primary);
    await client.pipeline(Array.from({ length: 5000 }, (_, key) => ['set', key, 1])).exec();
    client.disconnect();
    await spread(primary, replicas, 'last');
    expect(await replica.stop()).toBe(0);
    await group.start();
    expect(group.journal.text(replica.name)).not.toContain('setting data aside');
  });
});

describe.concurrent('a group with a backup and no keys', () => {
  scenario('stays empty after a crash of every Redis, as its files are whole', { redisArgs: AOF }, async (group) => {
    useBackups(group);
    const before = await group.start();
    const { primary } = before;
    await primary.redis('RPUSH', 'q', 'a', 'b', 'c');
    await backupNow(group);
    await primary.redis('FUNCTION', 'LOAD', "#!lua name=newer\nredis.register_function('f', function() return 7 end)");
    for (const host of group.hosts) await aofIsWritten(host);
    await primary.redis('LPOP', 'q', 3);
    for (const host of group.hosts) {
      await becomes(host, 'db0', undefined);
      await aofIsWritten(host);
    }
    for (const host of group.hosts) host.freeze('redis');
    for (const host of group.hosts) host.killRedis();
    const after = await failedOver(group, before);
    expect(await after.primary.redis('LLEN', 'q')).toBe(0);
    expect(await after.primary.redis('FCALL', 'f', 0)).toBe(7);
  });

  scenario(
    'restores it if the files are gone and only the state file is left',
    { redisArgs: AOF, size: 1 },
    async (group) => {
      useBackups(group);
      const { primary: host } = await group.start();
      await host.redis('SET', 'key', 'backed up');
      await backupNow(group);
      await waitFor('the state file', () => readState(host.dataDir)?.data?.keys === 1);
      await host.kill();
      for (const name of ['appendonlydir', 'dump.rdb'])
        rmSync(join(host.dataDir, name), { recursive: true, force: true });
      await group.start();
      await holds(host, 'backed up');
    },
  );
});
