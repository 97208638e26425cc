/** A Redis that runs, and does not work. */
import { describe, expect } from 'vitest';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { eventually, expectPromisesKept, failedOver, outlast, scenario, troubleOf } from '../support/scenario.ts';
import { holds, occupy, says, spread, troubleCodesOf } from './support.ts';
import { mountVolume } from './volume.ts';

const IMPATIENT = { env: { AUTOPILOT_BUSY_TIMEOUT: '3s' }, redisArgs: ['--lua-time-limit', '100', '--save', ''] };
const ENDLESS = ['EVAL', 'while true do end', 0];
const ENDLESS_WRITER = ['EVAL', "redis.call('SET', 'half', 'done') while true do end", 0];

describe.concurrent('a primary', () => {
  // Mounts need root, as networks do.
  const frozen = {
    network: true,
    env: IMPATIENT.env,
    redisArgs: ['--appendonly', 'yes'],
    members: { 'redis-0': { env: { AUTOPILOT_PRIORITY: '200' } } },
  };
  scenario('whose disk hangs is replaced, though no kill can land', frozen, async (group, atEnd) => {
    const volume = await mountVolume(group.hosts[0], atEnd);
    await group.start();
    await waitFor('redis-0 to be primary', async () => (await group.hosts[0].status()).writable);
    const before = await group.settled();
    const writer = await group.write(10);
    await volume.freeze();
    const { record } = await failedOver(group, before, before.replicas);
    expect(record.history.at(-1).cause).toBe('unresponsive');
    expect((await before.primary.http('/primary')).code).toBe(503);
    await says(group, before.primary, /killing Redis/);
    await volume.thaw();
    await expectPromisesKept(group, writer);
  });

  scenario(
    'whose Redis port is blocked is replaced, and is unfit until the port is open',
    { network: true },
    async (group) => {
      const before = await group.start();
      const writer = await group.write(10);
      await group.network.blockPort(before.primary.host, before.primary.redisPort);
      await waitFor('a new primary', async () =>
        (await Promise.all(before.replicas.map((host) => host.status()))).some(({ writable }) => writable),
      );
      expect((await troubleOf(before.primary, 'unfit')).reason).toContain(
        'no other member can connect to its Redis port',
      );
      await group.heal();
      expect((await failedOver(group, before)).record.history.at(-1).cause).toBe('unreachable');
      await expectPromisesKept(group, writer);
    },
  );

  scenario(
    'whose script has written and runs on is replaced first, and ended then',
    { ...IMPATIENT, mode: 'sidecar' },
    async (group, atEnd) => {
      const before = await group.start();
      await spread(before.primary, before.replicas, 'kept');
      await occupy(before.primary, atEnd, ...ENDLESS_WRITER);
      const { record } = await failedOver(group, before);
      expect(record.history.at(-1)).toMatchObject({ cause: 'unresponsive', lossy: false });
      await holds(before.primary, 'kept');
    },
  );
});

describe.concurrent('the only Redis of a group, with unsaved data', () => {
  const alone = { ...IMPATIENT, size: 1 };

  scenario('has an endless script stopped, and is not killed for one that cannot be', alone, async (group, atEnd) => {
    const { primary, record } = await group.start();
    const pid = primary.redisPid;
    await primary.redis('SET', 'key', 'unsaved');
    await expect(primary.redis(...ENDLESS)).rejects.toThrow(/Script killed/);
    expect((await group.settled()).record.primary.runId).toBe(record.primary.runId);
    await holds(primary, 'unsaved');

    await occupy(primary, atEnd, ...ENDLESS_WRITER);
    expect(await troubleOf(primary, 'redis-refuses')).toMatchObject({
      reason: expect.stringContaining('BUSY'),
      remedy: expect.stringContaining('SHUTDOWN NOSAVE'),
    });
    await outlast(6);
    expect(primary.redisPid).toBe(pid);
    expect(group.journal.text()).not.toContain('killing Redis');
  });
});

describe.concurrent('a primary at maxclients', () => {
  for (const [size, how, lose] of [
    [1, 'is restarted', (host) => host.signalAgent('SIGKILL').then(() => host.start())],
    [2, 'loses its connection', (_, client) => client.client('KILL', 'TYPE', 'normal')],
  ]) {
    scenario(`serves on in a group of ${size} when its agent ${how}`, { ...IMPATIENT, size }, async (group, atEnd) => {
      const { primary, record } = await group.start();
      const client = await connectTo(primary);
      atEnd(() => client.disconnect());
      await client.config('SET', 'maxclients', 1);
      await lose(primary, client);
      const named = {
        reason: expect.stringContaining('maxclients'),
        remedy: expect.stringContaining('Raise maxclients'),
      };
      await eventually(
        () => troubleOf(primary, 'redis-refuses'),
        (it) => it.toMatchObject(named),
      );
      await outlast(4);
      expect(await client.set('key', 'unsaved')).toBe('OK');
      await client.config('SET', 'maxclients', 100);
      expect((await group.settled()).record).toMatchObject({ epoch: record.epoch, primary: record.primary });
      await holds(primary, 'unsaved');
    });
  }
});

describe.concurrent('replicas', () => {
  scenario(
    'that both run an endless script are freed, so a later crash finds a successor',
    IMPATIENT,
    async (group) => {
      const { primary, replicas } = await group.start();
      await spread(primary, replicas, 'kept');
      await Promise.all(replicas.map((replica) => replica.redis(...ENDLESS).catch(() => {})));
      await says(group, replicas[0], /stopping the script/);
      const before = await group.settled();
      for (const replica of replicas)
        await eventually(
          () => troubleCodesOf(replica),
          (it) => it.toEqual([]),
        );
      primary.killRedis();
      const after = await failedOver(group, before);
      expect(after.record.lossyEpoch).toBe(0);
      await holds(after.primary, 'kept');
    },
  );
});
