// The moves of docs/bitnami.md. Real servers stand in for Bitnami's chart, and are set up as its scripts do where that
// matters: no config file, host names announced, one password for Redis and Sentinel, FLUSHDB and FLUSHALL renamed away.
import { once } from 'node:events';
import { Redis } from 'ioredis';
import { ask, connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { succeed } from '../support/scenario.ts';
import { field, following, move, PASSWORD, standbyOf } from './outside.ts';

const DISABLED = ['FLUSHDB', 'FLUSHALL'];
const BIND = 'bind 127.0.0.1 -::1';

function bitnamiRedis(lab, master?) {
  const lines = [BIND, 'appendonly yes', 'replica-announce-ip localhost'];
  const disabled = DISABLED.map((command) => `rename-command ${command} ""`);
  const replica = master ? [`replicaof localhost ${master.redisPort}`] : [];
  return lab.redis([...lines, ...disabled, ...replica], { isIncluded: true });
}

function bitnamiSentinel(lab, master) {
  const lines = [
    'resolve-hostnames yes',
    'announce-hostnames yes',
    'announce-ip localhost',
    `monitor mymaster localhost ${master.redisPort} 2`,
    `auth-pass mymaster ${PASSWORD}`,
    'down-after-milliseconds mymaster 60000',
  ];
  return lab.server([BIND, ...lines.map((line) => `sentinel ${line}`)], { args: ['--sentinel'] });
}

function standby(lab, size, env) {
  const redisArgs = DISABLED.flatMap((command) => ['--rename-command', command, '']);
  return lab.group({ size, password: PASSWORD, redisArgs, env });
}

const linked = (replica) => waitFor('a sync', async () => (await field(replica, 'master_link_status')) === 'up');

move('with Sentinel, a client at its defaults moves by itself, and no write is lost', async (lab, expect) => {
  const master = await bitnamiRedis(lab);
  const [replica, ...sentinels] = await Promise.all([
    bitnamiRedis(lab, master),
    bitnamiSentinel(lab, master),
    bitnamiSentinel(lab, master),
  ]);
  // As through a Service, both addresses lead to one Sentinel, and none to the other.
  const [first] = sentinels;
  const group = await standby(lab, 2, {
    AUTOPILOT_STANDBY_OF: `sentinel://localhost:${first.redisPort},127.0.0.1:${first.redisPort}/mymaster`,
    AUTOPILOT_STANDBY_PASSWORD: PASSWORD,
    AUTOPILOT_STANDBY_SENTINEL_PASSWORD: PASSWORD,
    AUTOPILOT_SENTINEL_MASTER_NAME: 'mymaster',
  });
  const writer = await lab.write(() => [master, ...group.hosts]);
  await Promise.all([linked(replica), following(group.hosts, master)]);
  await waitFor(
    'the Sentinels to meet',
    async () => (await ask(first, 'SENTINEL', 'SENTINELS', 'mymaster')).length > 0,
  );

  const ports = [...sentinels.map(({ redisPort }) => redisPort), group.hosts[0].plan.sentinelPort];
  const application = new Redis({
    sentinels: ports.map((port) => ({ host: '127.0.0.1', port })),
    name: 'mymaster',
    password: PASSWORD,
    sentinelPassword: PASSWORD,
  }).on('error', () => {});
  try {
    expect(await application.incr('count')).toBe(1);
    const lingering = await Promise.all([replica, ...sentinels].map((server) => connectTo(server)));
    const disconnected = Promise.all(lingering.map((client) => once(client, 'close')));

    const said = await succeed(group, 'promote', '--remove-from-sentinels');
    expect(said).toContain('The source refuses writes.');
    expect(said).toMatch(/A restart would let the source take writes again \(localhost.*without a config file/);
    expect(said).not.toContain('A Sentinel may still');
    for (const sentinel of sentinels) expect(await ask(sentinel, 'SENTINEL', 'MASTERS')).toEqual([]);
    expect(await application.incr('count')).toBe(2);
    await disconnected;
  } finally {
    application.disconnect();
  }

  expect(await writer.progress()).toMatch(/^redis-/);
  const { primary } = await group.settled();
  expect(await writer.audit(primary)).toMatchObject({ lost: [], overlaps: [] });
  await expect(primary.redis('FLUSHALL')).rejects.toThrow('unknown command');
  await ask(replica, 'REPLICAOF', 'NO', 'ONE');
  await expect(ask(replica, 'SET', 'a', '1')).rejects.toThrow('NOREPLICAS');
});

move('without Sentinel, the data moves in and back, and no write is lost', async (lab, expect) => {
  const [master, back] = await Promise.all([bitnamiRedis(lab), bitnamiRedis(lab)]);
  const url = `redis://localhost:${master.redisPort}`;
  const group = await standby(lab, 1, standbyOf(master, { AUTOPILOT_STANDBY_OF: url }));
  const targets = [master, ...group.hosts];
  const writer = await lab.write(() => targets);
  const primary = await following(group.hosts, master);

  expect((await group.cli(['promote', '--remove-from-sentinels'])).stderr).toContain('needs Sentinels');
  await succeed(group, 'promote');
  expect(await writer.progress()).toBe(primary.name);

  await succeed(group, 'pause');
  await ask(back, 'REPLICAOF', primary.host, primary.redisPort);
  await linked(back);
  targets.push(back);
  await primary.redis('CONFIG', 'SET', 'min-replicas-to-write', 1000000);
  const isLevel = async () =>
    (await field(primary, 'master_repl_offset')) === (await field(back, 'master_repl_offset'));
  await waitFor('the last write to arrive', isLevel);
  await ask(back, 'REPLICAOF', 'NO', 'ONE');
  expect(await writer.progress()).toBe(back.name);
  expect(await writer.audit(back)).toMatchObject({ lost: [], overlaps: [] });
});
