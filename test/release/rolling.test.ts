// The two standing promises, against the released agent itself.
import { afterAll, beforeAll, describe, expect } from 'vitest';
import { readState } from '../../src/adapters/data-dir/state.ts';
import { Child } from '../../src/tools/lab/child.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { loseEverything, useBackups } from '../backup/support.ts';
import { holds, spread } from '../field/support.ts';
import { failOn } from '../jobs/support.ts';
import { following, move, standbyOf } from '../standby/outside.ts';
import { expectPromisesKept, failedOver, MODES, scenario, succeed } from '../support/scenario.ts';
import { bundle } from '../support/shared.ts';
import { buildRelease, hasHistory } from './released.ts';

function install(hosts, main) {
  for (const { plan } of hosts) plan.autopilot = [plan.autopilot[0], main];
}

describe.runIf(hasHistory).concurrent('from the release', () => {
  let release;
  beforeAll(async () => void (release = await buildRelease()));
  afterAll(() => release?.remove());

  async function succeedAsReleased(group, ...args) {
    const { code, stdout, stderr } = await Child.run([process.execPath, release.main, ...args], group.env);
    expect(code, stdout + stderr).toBe(0);
    return stdout;
  }

  for (const mode of MODES) {
    scenario(
      `a group in ${mode} mode is rolled, with a crash at each step`,
      { mode, password: 'secret', store: 'consul' },
      async (group) => {
        install(group.hosts, release.main);
        await group.start();
        await succeedAsReleased(group, 'config', 'set', 'maxmemory-policy', 'volatile-lru');
        const writer = await group.write(10);
        for (const host of group.hosts.toReversed()) {
          // A sidecar is replaced beside its running Redis.
          expect(await (mode === 'sidecar' ? host.signalAgent('SIGQUIT') : host.stop())).toBe(0);
          install([host], await bundle());
          await group.start();
          // Each kind of agent is primary once in each mix, by the other kind's command line.
          if (!(await host.status()).writable) await succeedAsReleased(group, 'switchover', '--to', host.name);
          for (const crashing of [host, group.hosts[0]]) {
            if (!(await crashing.status()).writable) await succeed(group, 'switchover', '--to', crashing.name);
            const before = await group.settled();
            await writer.progress();
            crashing.killRedis();
            await failedOver(group, before);
          }
        }
        await expectPromisesKept(group, writer);
        expect(await succeedAsReleased(group, 'status')).toContain('primary');
        for (const host of group.hosts)
          expect(await host.redis('CONFIG', 'GET', 'maxmemory-policy')).toContain('volatile-lru');
      },
    );
  }

  move("the replica-priority 0 that it gave a standby's primary does not pass for the user's", async (lab) => {
    const source = await lab.redis();
    const beforeStart = ({ hosts }) => install(hosts, release.main);
    const group = await lab.group({ size: 2, mode: 'sidecar', env: standbyOf(source), beforeStart });
    const former = await following(group.hosts, source);
    await succeedAsReleased(group, 'switchover');
    const present = await following(group.hosts, source);
    const priorityOf = async (host) => (await host.redis('CONFIG', 'GET', 'replica-priority'))[1];
    async function expectAcrossNewAgent(host, before, after) {
      expect(await priorityOf(host)).toBe(before);
      await host.signalAgent('SIGQUIT');
      install([host], await bundle());
      await host.start();
      await following(group.hosts, source);
      await waitFor(`replica-priority ${after}`, async () => (await priorityOf(host)) === after);
    }
    await expectAcrossNewAgent(former, '0', '100');
    await waitFor("this release's state file", () => readState(former.dataDir).data.skippedWrites === 0);
    await former.redis('CONFIG', 'SET', 'replica-priority', 0);
    await expectAcrossNewAgent(former, '0', '0');
    await expectAcrossNewAgent(present, '0', '100');
  });

  scenario(
    'a proxy says that it needs newer agents, and serves once the primary is one',
    { size: 2 },
    async (group) => {
      install(group.hosts, release.main);
      const { replicas } = await group.start();
      const proxy = await group.addProxy();
      proxy.start();
      await waitFor('the advice', () => group.journal.text(proxy.name).includes('upgrade the agents first'));
      install(replicas, await bundle());
      expect(await failOn(replicas[0], 'upgrade')).toContain('cannot be upgraded in place');
      await replicas[0].stop();
      await group.start();
      await succeed(group, 'switchover');
      await proxy.ready();
      expect(await proxy.redis('INCR', 'key')).toBe(1);
      expect(await proxy.metric('proxy_barriers_total')).toBeGreaterThan(0);
    },
  );

  scenario(
    'a backup of the released agent is restored, and that agent starts on what this one leaves',
    { size: 2 },
    async (group) => {
      useBackups(group);
      install(group.hosts, release.main);
      const { primary, replicas } = await group.start();
      await spread(primary, replicas, 'released');
      await succeedAsReleased(group, 'backup', 'now');
      await loseEverything(group);
      install(group.hosts, await bundle());
      const { record } = await group.start();
      for (const host of group.hosts) await holds(host, 'released');

      const id = (await succeed(group, 'backup', 'now')).trim();
      await succeedAsReleased(group, 'restore', '--from', id, '--to', `${group.dir}/new.rdb`);
      await Promise.all(group.hosts.map((host) => host.stop()));
      install(group.hosts, release.main);
      expect((await group.start()).record.lossyEpoch).toBe(record.lossyEpoch);
      for (const host of group.hosts) await holds(host, 'released');
    },
  );
});
