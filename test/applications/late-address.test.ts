// What becomes of clients whose address still leads to the old primary.
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { createClient } from 'redis';
import { expect } from 'vitest';
import { ask, infoField } from '../../src/tools/lab/client.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { eventually, failedOver, MODES, scenario, succeed } from '../support/scenario.ts';

const password = 'open-sesame';
/** A delay that no test waits out. */
const listeningOnAll = (env) => ({
  network: true,
  password,
  env: { AUTOPILOT_BIND: undefined, AUTOPILOT_ADDRESS_DELAY: '1m', ...env },
});

const runIdAt = async (host) => infoField(await ask(host, 'INFO', 'server'), 'run_id');
const ownRunId = async (host) => (await host.status()).members.find(({ name }) => name === host.name).runId;
const expectLeadsToItself = (host) =>
  waitFor(`${host.name} to listen`, async () => (await runIdAt(host)) === (await ownRunId(host)));

for (const version of ['6.2', '8']) {
  const options = {
    ...listeningOnAll({ AUTOPILOT_ADDRESS_DELAY: '5s' }),
    redisServer: await findProgram('redis-server', version),
  };
  scenario(
    `however late the address follows, a default client ends on the primary (Redis ${version})`,
    options,
    async (group) => {
      // Each host has an address of its own, so all can use the port that the name stands for.
      for (const host of group.hosts) host.env.AUTOPILOT_REDIS_PORT = String((host.redisPort = 6379));
      const first = await group.start();
      let answer = first.primary.host;
      const lookup = (_name, _options, done) => done(null, [{ address: answer, family: 4 }]);
      const writer = await createClient({ socket: { host: 'localhost', lookup }, password })
        .on('error', () => {})
        .connect();
      const reader = new Redis({ host: first.primary.host, password, lazyConnect: true }).on('error', () => {});
      const write = () => writer.incr('count').catch(({ message }) => message);
      try {
        await succeed(group, 'switchover');
        const second = await failedOver(group, first);
        expect(await write()).toBe(1);
        expect(await second.primary.redis('GET', 'count')).toBe('1');
        expect((await first.primary.status()).readable).toBe(false);

        await eventually(write, (it) => it.toMatch(/^READONLY/));
        await waitFor('the old primary to serve reads', async () => (await first.primary.status()).readable);
        const readerId = await reader.client('ID');
        await eventually(write, (it) => it.toMatch(/^READONLY/));
        answer = second.primary.host;
        await eventually(write, (it) => it.toBeTypeOf('number'));
        expect(await reader.client('ID')).toBe(readerId);
      } finally {
        writer.destroy();
        reader.disconnect();
      }
    },
  );
}

for (const mode of MODES) {
  scenario(
    `Redis gets its addresses back when it is needed, or its agent died (${mode})`,
    { ...listeningOnAll(), mode },
    async (group) => {
      const first = await group.start();
      await succeed(group, 'switchover');
      const second = await failedOver(group, first);
      expect(await runIdAt(first.primary)).toBe(await ownRunId(second.primary));

      await succeed(group, 'switchover', '--to', first.primary.name);
      await failedOver(group, second);
      await expectLeadsToItself(first.primary);

      const runId = await ownRunId(second.primary);
      await second.primary.signalAgent('SIGKILL');
      await second.primary.start();
      await eventually(
        () => runIdAt(second.primary).catch(String),
        (it) => it.toBe(runId),
      );

      await group.settled();
      await succeed(group, 'switchover');
      await waitFor('the detour', async () => (await runIdAt(first.primary)) !== (await ownRunId(first.primary)));
      const crashed = await ownRunId(first.primary);
      first.primary.killRedis();
      await waitFor('a new Redis', async () => ![crashed, null].includes(await ownRunId(first.primary)));
      await expectLeadsToItself(first.primary);
    },
  );
}

scenario('a handover that is given up leaves the primary as it was', listeningOnAll(), async (group) => {
  const { primary, replicas } = await group.start();
  const client = new Redis({ host: primary.host, port: primary.redisPort, password });
  try {
    const id = await client.client('ID');
    await replicas[0].redis('CLIENT', 'PAUSE', 10_000, 'WRITE');
    await client.set('key', 1);
    expect((await group.cli(['switchover', '--to', replicas[0].name])).stderr).toContain('did not catch up');
    await expectLeadsToItself(primary);
    expect(await client.client('ID')).toBe(id);
  } finally {
    client.disconnect();
  }
});

for (const [failover, delayMs] of [
  ['quick', 0],
  ['slow', 600],
]) {
  scenario(
    `after a ${failover} failover, a crashed primary's address leads to the new one before its Redis is restarted`,
    listeningOnAll({ AUTOPILOT_ADDRESS_DELAY: '10s' }),
    async (group) => {
      const first = await group.start();
      for (const replica of first.replicas) replica.freeze('agent');
      first.primary.killRedis();
      await sleep(delayMs);
      for (const replica of first.replicas) replica.thaw();
      const second = await failedOver(group, first, first.replicas);
      expect(await runIdAt(first.primary)).toBe(await ownRunId(second.primary));
      expect(await ownRunId(first.primary)).toBeNull();
      await group.settled();
      await expectLeadsToItself(first.primary);
    },
  );
}
