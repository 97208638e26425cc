import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { createSentinel } from 'redis';
import { expect } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { infoField } from '../../src/tools/lab/client.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { findRuntimes } from '../applications/runtimes.ts';
import { eventually, failedOver, outlast, scenario, succeed } from '../support/scenario.ts';
import { plain, sentinelOf } from './wire.ts';

const password = 'pass wörd';
const ignore = () => {};
const portOf = (info) => Number(infoField(info, 'tcp_port'));
const addresses = (group) => group.hosts.map(({ host, plan }) => ({ host, port: plan.sentinelPort }));

// Each application has `write`, which gives the port of the Redis that took the write.
function ioredis(group, options) {
  const redis = new Redis({ sentinels: addresses(group), name: group.name, password, ...options }).on('error', ignore);
  const write = async () => portOf((await Promise.all([redis.incr('ioredis'), redis.info('server')]))[1]);
  return { write, close: () => redis.disconnect() };
}

async function nodeRedis(group, options) {
  const base = { name: group.name, sentinelRootNodes: addresses(group), nodeClientOptions: { password } };
  const redis = await createSentinel({ ...base, ...options })
    .on('error', ignore)
    .connect();
  const write = async () => portOf((await redis.multi().incr('node-redis').info('server').exec())[1]);
  return { write, close: () => redis.destroy() };
}

async function python(group) {
  const { python: program, env } = await findRuntimes();
  const args = [join(import.meta.dirname, 'writer.py'), group.name, password, ...addresses(group).map((a) => a.port)];
  const child = spawn(program, args, { env, stdio: ['pipe', 'pipe', 'inherit'] });
  const lines = createInterface(child.stdout)[Symbol.asyncIterator]();
  const ask = async () => {
    child.stdin.write('\n');
    const { value } = await lines.next();
    if (!/^\d/.test(value)) throw new Error(value);
    return value.split(' ').map(Number);
  };
  return {
    write: async () => (await ask())[0],
    replicas: async () => (await ask()).slice(1),
    close: () => child.kill(),
  };
}

async function expectAllFollow(applications, { primary }) {
  for (const [name, { write }] of Object.entries(applications)) {
    const follows = async () => (await Promise.race([write(), sleep(5000)])) === primary.redisPort;
    await waitFor(`${name} to write to ${primary.name}`, follows);
  }
}

async function withApplications(applications, run) {
  try {
    await run(applications);
  } finally {
    await Promise.all(Object.values(applications).map(({ close }) => close()));
  }
}

scenario('unchanged clients follow a switchover and a crash', { password }, async (group) => {
  const first = await group.start();
  const applications = {
    ioredis: ioredis(group),
    'ioredis in RESP2 with a password': ioredis(group, { protocol: 2, sentinelPassword: password }),
    'ioredis with its failover detector': ioredis(group, { failoverDetector: true }),
    'node-redis': await nodeRedis(group),
    'node-redis in RESP2 with a password': await nodeRedis(group, { RESP: 2, sentinelClientOptions: { password } }),
    'redis-py': await python(group),
  };
  await withApplications(applications, async () => {
    await expectAllFollow(applications, first);
    const replicaPorts = first.replicas.map(({ redisPort }) => redisPort).sort();
    await eventually(
      async () => (await applications['redis-py'].replicas()).sort(),
      (it) => it.toEqual(replicaPorts),
    );

    const subscriber = await sentinelOf(first.primary);
    await subscriber.ask('SUBSCRIBE', '+switch-master');
    const cli = [await findProgram('redis-cli'), '-p', String(first.replicas[0].plan.sentinelPort)];
    const failover = [...cli, 'SENTINEL', 'FAILOVER', group.name];
    expect((await Child.run(failover, {})).stdout).toContain('NOAUTH');
    expect((await Child.run(failover, { REDISCLI_AUTH: password })).stdout.trim()).toBe('OK');
    const second = await failedOver(group, first);
    expect(second.record.history.at(-1)).toMatchObject({ cause: 'switchover', lossy: false });
    expect(await subscriber.event('+switch-master')).toBe(
      `${group.name} 127.0.0.1 ${first.primary.redisPort} 127.0.0.1 ${second.primary.redisPort}`,
    );
    await expectAllFollow(applications, second);

    second.primary.killRedis();
    const third = await failedOver(group, second);
    await expectAllFollow(applications, third);

    await third.primary.kill();
    await expectAllFollow(applications, await failedOver(group, third, third.replicas));
  });
});

const partitionable = { password, network: true, store: 'consul' };

scenario('a cut-off agent closes its port, and its clients move on', partitionable, async (group) => {
  const first = await group.start();
  const cutOffFirst = [first.primary, ...first.replicas];
  const roots = addresses({ hosts: cutOffFirst });
  const applications = {
    ioredis: ioredis(group, { sentinels: roots.map((root) => ({ ...root })), failoverDetector: true }),
    'node-redis': await nodeRedis(group, { sentinelRootNodes: roots }),
  };
  await withApplications(applications, async () => {
    await expectAllFollow(applications, first);
    await group.partition(first.primary, ['peers', 'store']);
    const second = await failedOver(group, first, first.replicas);

    await eventually(
      () => sentinelOf(first.primary).catch((error) => error.code),
      (it) => it.toBe('ECONNREFUSED'),
    );
    await expectAllFollow(applications, second);

    await group.heal();
    const address = [second.primary.host, String(second.primary.redisPort)];
    // Until the agent hears a peer, one slow answer of the store closes the port again, with its connections.
    await eventually(
      async () => (await sentinelOf(first.primary)).ask('SENTINEL', 'get-master-addr-by-name', group.name),
      (it) => it.toEqual(address),
    );
  });
});

scenario('CKQUORUM tells whether a failover could happen', partitionable, async (group) => {
  const { primary, replicas } = await group.start();
  const wire = await sentinelOf(replicas[0]);
  const check = () => wire.ask('SENTINEL', 'ckquorum', group.name);
  await eventually(check, (it) => it.toMatch(/^OK 3 usable/));

  // A store that hangs breaks no watch, so an idle agent has had no sign of it.
  await group.partition(replicas[0], ['store']);
  await outlast(1);
  expect(await check()).toMatch(/^-NOQUORUM 3 usable Sentinels. The store does not answer/);
  await group.heal();
  await eventually(check, (it) => it.toMatch(/^OK 3 usable/));

  await Promise.all([primary.kill(), replicas[1].kill()]);
  await eventually(check, (it) => it.toMatch(/^-NOQUORUM 1 usable Sentinels. Not enough/));
});

scenario('a real switchover publishes no +sdown or +odown of the primary, and a crash does', {}, async (group) => {
  const first = await group.start();
  const wires = await Promise.all(group.hosts.map(sentinelOf));
  for (const wire of wires) await wire.ask('PSUBSCRIBE', '+[so]down', '+switch-master').then(() => wire.next());
  const channelsUntilSwitch = async (wire) => {
    const channels = [];
    while (channels.at(-1) !== '+switch-master') {
      const [, , channel, message] = plain(await wire.next());
      if (!/^(slave|sentinel) /.test(message)) channels.push(channel);
    }
    return channels;
  };

  await succeed(group, 'switchover');
  for (const wire of wires) expect(await channelsUntilSwitch(wire)).toEqual(['+switch-master']);
  (await failedOver(group, first)).primary.killRedis();
  for (const wire of wires) expect(await channelsUntilSwitch(wire)).toEqual(['+sdown', '+odown', '+switch-master']);
});
