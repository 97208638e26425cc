import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { failOn, PATIENT } from '../jobs/support.ts';
import { expectPromisesKept, MODES, scenario, succeed } from '../support/scenario.ts';

const valueOn = async (host, name) => (await host.redis('CONFIG', 'GET', name))[1];
const valuesOf = (group, name) => Promise.all(group.hosts.map((host) => valueOn(host, name)));
const runIdsOf = (group) => Promise.all(group.hosts.map((host) => host.info('run_id')));
const confOf = (host) => readFileSync(join(host.dataDir, 'autopilot/redis.conf'), 'utf8');

describe.concurrent('group-wide settings', () => {
  for (const [index, mode] of MODES.entries()) {
    const options = { mode, env: PATIENT, store: ['consul', 'kubernetes'][index], redisArgs: ['--save', '500', '5'] };
    scenario(`apply live or with a rolling restart that loses nothing (${mode})`, options, async (group) => {
      const before = await group.start();
      expect(await succeed(group, 'config', 'set', 'MaxMemory', '2gb')).toMatch(/(: in force\n.*){3}/s);
      expect(await valuesOf(group, 'maxmemory')).toEqual(Array(3).fill('2147483648'));
      await succeed(group, 'config', 'set', 'save', '900', '1', '300', '10');
      expect(await succeed(group, 'config', 'set', 'databases', '32')).toMatch(/(: pending a restart\n.*){3}/s);
      expect(await succeed(group, 'status')).toMatch(/restart-pending \(.*,.*,.*\): .*databases/);

      const runIds = await runIdsOf(group);
      const writer = await group.write();
      const order = [...(await succeed(group, 'restart')).matchAll(/^Restarting (.*)\.$/gm)].map(([, name]) => name);
      expect(order).toHaveLength(3);
      expect(order[2]).toBe(before.primary.name);
      expect((await expectPromisesKept(group, writer)).lost).toEqual([]);

      const { record } = await group.settled();
      expect(record.history.filter(({ epoch }) => epoch > before.record.epoch)).toMatchObject([
        { cause: 'switchover' },
      ]);
      expect((await runIdsOf(group)).filter((runId) => runIds.includes(runId))).toEqual([]);
      expect(await valuesOf(group, 'databases')).toEqual(['32', '32', '32']);
      expect(await valuesOf(group, 'save')).toEqual(Array(3).fill('900 1 300 10'));
      expect(await succeed(group, 'status')).not.toContain('pending');

      expect(await succeed(group, 'config', 'set', 'rdbchecksum', ' YES ')).toMatch(/(: in force\n.*){3}/s);
      await succeed(group, 'config', 'unset', 'save');
      expect(await valuesOf(group, 'save')).toEqual(Array(3).fill('500 5'));
      expect(await failOn(group, 'config', 'unset', 'databases')).toContain('could not load');
      const { settings } = JSON.parse(await succeed(group, 'config', 'list', '--json'));
      expect(settings).toEqual({ maxmemory: '2gb', databases: '32', rdbchecksum: 'yes' });
    });
  }

  scenario('that would do harm are refused with the reason, and leave no trace', { size: 2 }, async (group) => {
    const { replicas } = await group.start();
    const confs = group.hosts.map(confOf);
    const refusals = [
      [['maxmemory', 'lots'], new RegExp(`${replicas[0].name} tried maxmemory.*memory value`)],
      [['maxmemroy', '1gb'], /no such setting/],
      [['syslog-facility', 'nonsense'], /only when it starts/],
      [['databases', '4'], /could not load/],
      [['io-threads', '9999'], /from 1 to 128/],
      [['requirepass', 'hunter2'], /secret/],
      [['min-slaves-to-write', '0'], /stop a primary from taking writes/],
    ];
    for (const [args, reason] of refusals) expect(await failOn(group, 'config', 'set', ...args)).toMatch(reason);
    expect(await succeed(group, 'config', 'list')).toContain('none');
    expect(JSON.stringify(await replicas[0].status())).not.toContain('hunter2');
    expect(group.hosts.map(confOf)).toEqual(confs);
  });

  scenario('reach members that were down or are new, and outlast a stop of all', { size: 2 }, async (group) => {
    const { primary, replicas } = await group.start();
    await primary.redis('SET', 'key', 'kept');
    await replicas[0].stop();
    await succeed(group, 'config', 'set', 'appendonly', 'yes');
    await succeed(group, 'config', 'set', 'tcp-backlog', '100');
    expect(await failOn(group, 'restart')).toContain('one member');
    await replicas[0].start();
    await group.join();
    await group.settled();
    for (const host of group.hosts) {
      await waitFor('the settings', async () => (await host.status()).redisSettings?.pending.includes('tcp-backlog'));
      await waitFor('the AOF', async () =>
        /aof_enabled:1\s+aof_rewrite_in_progress:0\s+aof_rewrite_scheduled:0/.test(await host.redis('INFO')),
      );
    }

    await Promise.all(group.hosts.map((host) => host.stop()));
    const after = await group.start();
    expect(await valuesOf(group, 'tcp-backlog')).toEqual(['100', '100', '100']);
    expect(await valuesOf(group, 'appendonly')).toEqual(['yes', 'yes', 'yes']);
    expect(await after.primary.redis('GET', 'key')).toBe('kept');
    expect(await succeed(group, 'config', 'unset', 'tcp-backlog')).toContain('pending a restart');
    after.replicas[0].killRedis();
    await waitFor('nothing pending', async () => (await after.replicas[0].status()).redisSettings.pending.length === 0);
    expect(await valueOn(after.replicas[0], 'tcp-backlog')).toBe('511');
  });

  scenario('cannot keep a member down after its Redis has been downgraded', { size: 1 }, async (group) => {
    const { primary: host } = await group.start();
    await succeed(group, 'config', 'set', 'maxmemory', '1gb');
    await host.stop();
    const file = join(host.dataDir, 'autopilot/group-settings.json');
    const accepted = JSON.parse(readFileSync(file, 'utf8'));
    accepted.settings['from-a-later-redis'] = { value: 'yes', before: 'no' };
    writeFileSync(file, JSON.stringify(accepted));

    await host.start();
    expect(await host.agent.exited).toBe(1);
    await group.start();
    await waitFor('maxmemory', async () => (await valueOn(host, 'maxmemory')) === '1073741824');
  });

  scenario('restart stops no replica while another member is out of sync', {}, async (group) => {
    const { replicas } = await group.start();
    const runId = await replicas[0].info('run_id');
    await replicas[1].kill();
    await waitFor('the loss to be seen', async () => (await replicas[0].status()).members.some((m) => !m.reachable));
    expect(await failOn(group, 'restart', '--timeout', '2s')).toContain('went no further');
    expect(await replicas[0].info('run_id')).toBe(runId);
  });
});
