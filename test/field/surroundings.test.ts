import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { expectPromisesKept, failedOver, outlast, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { startFlakyProxy } from './flaky-proxy.ts';
import { startNameServer } from './name-server.ts';
import { promotionsOf } from './support.ts';

describe.concurrent('DNS', () => {
  const onConsul = { network: true, store: 'consul', size: 1 };
  scenario('that is down when a member starts makes it neither take writes nor found', onConsul, async (group) => {
    const dns = await startNameServer(group);
    try {
      const [host] = group.hosts;
      const { hostname } = new URL(host.env.AUTOPILOT_STORE);
      host.env.AUTOPILOT_STORE = host.env.AUTOPILOT_STORE.replace(hostname, 'store.test');
      await host.start();
      await troubleOf(host, 'store-unavailable');
      await outlast(3);
      await expect(host.redis('SET', 'key', 1)).rejects.toThrow(/READONLY/);
      expect(promotionsOf(group, host)).toBe(0);
      expect(await group.cli(['history'])).toMatchObject({ code: 1, stderr: expect.stringMatching(/no record/i) });

      dns.addresses.set('store.test', hostname);
      expect((await group.settled()).record.history).toMatchObject([{ cause: 'founding' }]);
    } finally {
      dns.close();
    }
  });

  scenario("that hangs on the dead primary's name holds up no failover", { network: true }, async (group) => {
    const dns = await startNameServer(group);
    try {
      for (const { name, host, env } of group.hosts)
        dns.addresses.set((env.AUTOPILOT_ADVERTISE = `${name}.test`), host);
      const before = await group.start();
      const writer = await group.write(10);
      dns.addresses.delete(`${before.primary.name}.test`);
      await before.primary.kill();
      const after = await failedOver(group, before, before.replicas);
      // The agents go on looking for the dead member.
      const calmFromMs = performance.now();
      await outlast(3);
      const verdict = await expectPromisesKept(group, writer, before.replicas);
      expect(verdict.refused.filter(({ member, atMs }) => member === after.primary.name && atMs > calmFromMs)).toEqual(
        [],
      );
      expect((await group.settled(before.replicas)).record.epoch).toBe(before.record.epoch + 1);
      // Redis resolves on its one thread, so a look-up there would stall it, and the election with it.
      expect(group.journal.text()).not.toMatch(/Unable to connect to MASTER|Connecting to MASTER \S+\.test/);
    } finally {
      dns.close();
    }
  });
});

describe.concurrent('a store', () => {
  scenario(
    'that mixes timeouts, errors, conflicts and lost replies moves no primary',
    { store: 'consul' },
    async (group) => {
      const { hostname, port } = new URL(group.env.AUTOPILOT_STORE);
      const proxy = await startFlakyProxy({ host: hostname, port });
      try {
        for (const { env } of group.hosts) env.AUTOPILOT_STORE = `consul://127.0.0.1:${proxy.port}`;
        const before = await group.start();
        const writer = await group.write(10);
        proxy.mishaps = ['none', 'a lost reply', 500, 'none', 429, 'a lost reply', 409, 'none', 'no answer'];
        proxy.cutConnections();
        // So that there is something to write.
        before.replicas[0].killRedis();
        await waitFor('every mishap to come three times', () => proxy.met.length >= 3 * proxy.mishaps.length);
        proxy.mishaps = [];
        proxy.cutConnections();

        expect(await expectPromisesKept(group, writer)).toMatchObject({ refused: [], lost: [] });
        expect((await group.settled()).record.epoch).toBe(before.record.epoch);
        await succeed(group, 'switchover');
      } finally {
        proxy.close();
      }
    },
  );
});

/** Loaded before an agent. Each SIGUSR2 throws its wall clock an hour off, first forward and then back. */
const JUMPING_CLOCK = `
  const offsets = [0, 3_600_000, -3_600_000];
  process.on('SIGUSR2', () => console.log('The clock is off by', (offsets.shift(), offsets[0])));
  globalThis.Date = new Proxy(Date, {
    construct: (Real, args) => (args.length > 0 ? new Real(...args) : new Real(Real.now() + offsets[0])),
    get: (Real, key) => (key === 'now' ? () => Real.now() + offsets[0] : Real[key]),
  });`;

describe.concurrent("the agents' wall clocks", () => {
  scenario('jump by an hour, and nothing happens', { store: 'kubernetes' }, async (group) => {
    const preload = join(group.dir, 'clock.cjs');
    writeFileSync(preload, JUMPING_CLOCK);
    for (const { env } of group.hosts) env.NODE_OPTIONS = `--require "${preload}"`;
    const before = await group.start();
    const writer = await group.write(10);
    for (const hosts of [[before.primary], group.hosts]) {
      for (const host of hosts) host.agent.signal('SIGUSR2');
      await outlast(2);
    }
    expect(group.journal.text(before.primary.name)).toContain('The clock is off by -3600000');
    expect(writer.history.refusals).toEqual([]);
    expect((await group.settled()).record.epoch).toBe(before.record.epoch);

    // The clocks are now two hours apart.
    await before.primary.kill();
    await failedOver(group, before, before.replicas);
    await expectPromisesKept(group, writer, before.replicas);
  });
});
