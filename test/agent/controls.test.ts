import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { configure, failOn, linesOf, succeedOn } from '../jobs/support.ts';
import { expectPromisesKept, failedOver, scenario, succeed } from '../support/scenario.ts';

async function shown(host, env) {
  const { running, settings } = JSON.parse((await host.cli(['config', 'show', '--json'], env)).stdout);
  return { running, ...Object.fromEntries(settings.map(({ key, ...rest }) => [key, rest])) };
}

describe.concurrent('reload', () => {
  scenario(
    'takes what it can, names the rest, and leaves Redis running',
    { size: 1, password: 'hunter2' },
    async (group) => {
      const [host] = group.hosts;
      const coprocess = (name) => `echo started >> $OUT/${name}; exec sleep 600`;
      configure(host, { priority: 5, coprocesses: { same: coprocess('same'), other: coprocess('old') } });
      expect(await shown(host)).toMatchObject({ running: false, priority: { value: 5 } });
      expect(await failOn(host, 'reload')).toContain('No agent is running');
      await group.start();
      const runId = await host.info('run_id');
      expect(statSync(join(host.dataDir, 'autopilot/control.sock')).mode & 0o007).toBe(0);

      const coprocesses = { same: coprocess('same'), other: coprocess('new') };
      configure(host, { priority: 7, stopTimeout: '9s', coprocesses, hooks: { preStop: 'echo hunter2' } });
      expect(await succeedOn(host, 'reload')).toMatch(
        /in force: priority, coprocesses, hooks.preStop\.\n.*restarted: stopTimeout\./,
      );
      expect((await host.status()).members[0].priority).toBe(7);
      await waitFor('the new coprocess', () => linesOf(host, 'new').length === 1);
      expect(linesOf(host, 'same')).toHaveLength(1);
      expect(await shown(host)).toMatchObject({
        running: true,
        priority: { value: 7, source: `${host.env.AUTOPILOT_CONFIG} line 1` },
        stopTimeout: { value: '20s', source: 'default' },
        redisPassword: { value: '***', source: 'AUTOPILOT_REDIS_PASSWORD' },
      });
      expect(await succeedOn(host, 'config', 'show')).not.toContain('hunter2');
      expect(await host.info('run_id')).toBe(runId);
    },
  );

  scenario('keeps the old settings when the new are wrong, also on SIGHUP', { size: 1 }, async (group) => {
    const [host] = group.hosts;
    configure(host, 'priority: 5');
    await group.start();
    expect(await succeedOn(host, 'config', 'check')).toContain('valid');
    expect(await failOn(host, 'config', 'check', '--', 'redis-server', '--cluster-enabled', 'yes')).toContain(
      'Cluster',
    );

    configure(host, 'priority: 6\nmaxLagg: 1s');
    expect(await failOn(host, 'config', 'check')).toMatch(/line 2 .*maxLagg/);
    expect(await failOn(host, 'reload')).toMatch(/old settings stay.*line 2/);
    const { stderr } = await host.cli(['reload'], { AUTOPILOT_CONFIG: undefined });
    expect(stderr).toMatch(/old settings stay.*line 2/);
    expect((await host.status()).members[0].priority).toBe(5);

    configure(host, 'hooks: {health: {command: "false", failures: 1}}');
    host.agent.signal('SIGHUP');
    await waitFor('the new health hook', async () => !(await host.status()).ready);
    configure(host, '');
    host.agent.signal('SIGHUP');
    await waitFor('its removal', async () => (await host.status()).ready);
  });
});

describe.concurrent('maintenance', () => {
  scenario('hands over first, and lasts through a restart', { mode: 'sidecar' }, async (group) => {
    const { primary: host } = await group.start();
    const writer = await group.write();
    expect(await succeedOn(host, 'maintenance', 'on')).toContain('is the primary now');
    const { primary } = await host.status();
    expect(primary.name).not.toBe(host.name);

    await host.signalAgent('SIGQUIT');
    await host.start();
    await waitFor('the agent', async () => (await host.status())?.role === 'replica');
    const codes = await Promise.all(
      ['/livez', '/readyz', '/replica'].map(async (path) => (await host.http(path)).code),
    );
    expect(codes).toEqual([200, 503, 503]);
    expect(await succeed(group, 'status')).toMatch(new RegExp(`${host.name} +replica +\\w+ +maintenance`));
    expect(await failOn(group, 'switchover', '--to', host.name)).toContain('maintenance');

    expect(await succeedOn(host, 'maintenance', 'off')).toContain('back from maintenance');
    expect((await expectPromisesKept(group, writer)).lost).toEqual([]);
  });

  scenario('is no pause: the others still fail over', {}, async (group) => {
    const before = await group.start();
    const [resting, other] = before.replicas;
    await succeedOn(resting, 'maintenance', 'on');
    await before.primary.kill();
    await waitFor('a failover', async () => (await other.status()).writable);
    expect(await failOn(other, 'maintenance', 'on')).toMatch(/no other member/i);
    await succeedOn(resting, 'maintenance', 'off');
    expect((await failedOver(group, before, before.replicas)).primary).toBe(other);
  });

  scenario('begins for a replica as soon as its preStop hook does', { size: 2 }, async (group) => {
    const preStop = { command: 'until [ -e $OUT/go ]; do sleep 0.1; done', timeout: '2m' };
    for (const host of group.hosts) configure(host, { hooks: { preStop } });
    const [replica] = (await group.start()).replicas;
    const stopped = replica.stop();
    await waitFor('the replica to be unready', async () => (await replica.http('/readyz')).code === 503);
    await failOn(group, 'switchover');
    writeFileSync(join(replica.plan.dir, 'go'), '');
    expect(await stopped).toBe(0);
  });

  scenario('is given up by a primary that cannot hand over in time', { size: 2, store: 'consul' }, async (group) => {
    const { primary } = await group.start();
    group.interruptStore();
    expect(await failOn(primary, 'maintenance', 'on', '--timeout', '500ms')).toContain('is not in maintenance');
    expect(await primary.status()).toMatchObject({ maintenance: false, role: 'primary' });
  });
});
