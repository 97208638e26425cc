/** A command or an exit code says what was done, and not what was meant. */
import { describe, expect } from 'vitest';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { backupNow, useBackups } from '../backup/support.ts';
import { MODES, outlast, scenario } from '../support/scenario.ts';
import { fill, holds, says, spread } from './support.ts';

describe.concurrent('a request that is interrupted', () => {
  scenario(
    "a restore fails if the primary's agent restarts while it sets its data aside",
    { mode: 'sidecar' },
    async (group) => {
      useBackups(group);
      const { primary, replicas } = await group.start();
      await spread(primary, replicas, 'old');
      await backupNow(group);
      await spread(primary, replicas, 'new');
      await fill(primary, 1_000);
      await primary.redis('CONFIG', 'SET', 'rdb-key-save-delay', 100_000);
      const restoring = group.cli(['restore', '--at', new Date().toISOString(), '--yes']);
      await says(group, primary, /setting data aside/);
      await primary.signalAgent('SIGKILL');
      await primary.start();
      const { code, stdout, stderr } = await restoring;
      expect([code, stdout]).toEqual([1, '']);
      expect(stderr).toContain(`The restore did not happen: ${primary.name} was interrupted.`);
      const after = await group.settled();
      expect(after.record.history.at(-1)).toMatchObject({ cause: 'interrupted', lossy: false });
      await holds(after.primary, 'new');
    },
  );

  scenario('a switchover fails if a crash moves the primary instead', {}, async (group) => {
    const { primary, replicas } = await group.start();
    primary.freeze('agent');
    const moving = group.cli(['switchover']);
    await waitFor('the request', async () => (await replicas[0].status()).record.request);
    await primary.kill();
    const { code, stderr } = await moving;
    expect([code, stderr]).toEqual([1, expect.stringContaining('became primary by a failover instead')]);
  });
});

describe.concurrent('a stopping primary whose replicas are behind', () => {
  const stoppingIn = (time) => ({ env: { AUTOPILOT_STOP_TIMEOUT: time } });

  /** Keeps the replicas' Redis from reading, and gives the primary more than the sockets between them hold. */
  async function fallBehind(group) {
    const { primary, replicas } = await group.start();
    for (const replica of replicas) replica.freeze('redis');
    await fill(primary, 20_000);
    await primary.redis('SET', 'key', 'last');
    return { primary, replicas };
  }

  scenario(
    'takes no more writes, and feeds them for longer than half of its time',
    stoppingIn('16s'),
    async (group) => {
      const { primary, replicas } = await fallBehind(group);
      const stopping = primary.stop();
      const halfTime = outlast(8.5);
      await says(group, primary, /feeds its replicas/);
      await expect(primary.redis('SET', 'key', 'too late')).rejects.toThrow(/NOREPLICAS/);
      await halfTime;
      for (const replica of replicas) replica.thaw();
      expect(await stopping).toBe(0);
      const after = await group.settled(replicas);
      expect(after.record.history.at(-1)).toMatchObject({ cause: 'stop', lossy: false });
      await holds(after.primary, 'last');
    },
  );

  scenario('says that it leaves with the only copy, and has it when it returns', stoppingIn('4s'), async (group) => {
    const { primary, replicas } = await fallBehind(group);
    expect(await primary.stop()).toBe(1);
    expect(group.journal.text(primary.name)).toMatch(
      /"level":"error".*has stopped with the only copy of the last writes/,
    );
    for (const replica of replicas) replica.thaw();
    expect((await group.start()).record.lossyEpoch).toBe(0);
    for (const host of group.hosts) await holds(host, 'last');
  });
});

describe.concurrent('a stop that cannot save', () => {
  for (const mode of MODES) {
    scenario(
      `is refused at the start in ${mode} mode if BGSAVE is denied`,
      {
        size: 1,
        mode,
        redisArgs:
          mode === 'sidecar'
            ? ['--user', 'default', 'on', 'nopass', '~*', '&*', '+@all', '-bgsave']
            : ['--rename-command', 'BGSAVE', '', '--save', ''],
      },
      async (group) => {
        const [host] = group.hosts;
        await host.start();
        expect(await host.agent.exited).toBe(1);
        await says(group, host, /renames BGSAVE, which the agent needs|needs BGSAVE/);
      },
    );
  }

  scenario('ends with exit code 1 if that happens later', { size: 1, redisArgs: ['--save', ''] }, async (group) => {
    const { primary } = await group.start();
    const client = await connectTo(primary);
    await client.pipeline().set('key', 'unsaved').acl('SETUSER', 'default', '-bgsave').exec();
    client.disconnect();
    expect(await primary.stop()).toBe(1);
    await says(group, primary, /has stopped without saving its data/);
  });
});
