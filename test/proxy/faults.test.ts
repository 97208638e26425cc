// X3, X4 and X5: what a client sees when the primary or its replicas fail.
import { beforeAll, describe, expect } from 'vitest';
import { infoField } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { PATIENT } from '../security/support.ts';
import { findProgram } from '../support/programs.ts';
import { eventually, failedOver, outlast, scenario } from '../support/scenario.ts';
import { awaitBlocked, awaitProxy, replies, send, wireTo } from './support.ts';

async function expectClosedUnanswered(wire) {
  await wire.closed();
  expect(wire.text).toBe('');
}

describe.concurrent.each([
  ['Redis 6.2', 'redis-server', '6.2'],
  ['Redis 7.2', 'redis-server', '7.2'],
  ['Redis 8', 'redis-server', '8'],
  ['Valkey', 'valkey-server', '9'],
])('on %s', (_title, program, version) => {
  const options = { size: 2, env: PATIENT };
  beforeAll(async () => void (options.redisServer = await findProgram(program, version)));

  scenario('no write is answered until the replica has it', options, async (group) => {
    const { primary, replicas } = await group.start();
    const proxy = await group.startProxy();
    const listener = await wireTo(primary, 'PSUBSCRIBE *');
    const [reader, worker] = await Promise.all([wireTo(proxy, 'SET old 1'), wireTo(proxy)]);
    send(worker, 'BLPOP jobs 0');
    await awaitBlocked(primary, 1);
    const writes = [
      [
        ['SET lock a NX', 'GET old'],
        ['OK', '1'],
      ],
      // This writes nothing, but tells of a write that is not confirmed.
      [['SET lock b NX'], [null]],
      [['RPUSH jobs job'], ['1']],
      [['EVAL return(redis.call("incr","script")) 0'], ['1']],
      [['multi', 'incr queued', 'exec'], ['OK', 'QUEUED', ['1']], '+OK\r\n+QUEUED\r\n'],
      // After this, the proxy can no longer tell the replies apart.
      [['MULTI', 'HELLO 2', 'DISCARD', 'INCR unframed'], ['OK', 'QUEUED', 'OK', '1'], '+OK\r\n'],
    ];
    const writers = await Promise.all(writes.map(() => wireTo(proxy)));

    replicas[0].freeze('redis');
    for (const [at, [commands]] of writes.entries()) {
      send(writers[at], ...commands);
      if (at === 0)
        await eventually(
          () => reader.ask('GET', 'lock'),
          (it) => it.toBe('a'),
        );
    }
    await eventually(
      () => reader.ask('MGET', 'script', 'queued', 'unframed'),
      (it) => it.toEqual(['1', '1', '1']),
    );
    expect(await reader.ask('INCR', 'lock')).toMatch(/^-ERR/);
    await outlast(0.5);
    expect([worker, ...writers].map(({ text }) => text)).toEqual(['', ...writes.map(([, , early = '']) => early)]);

    replicas[0].thaw();
    for (const [at, [, expected]] of writes.entries())
      expect(await replies(writers[at], expected.length)).toEqual(expected);
    expect(await replies(worker, 1)).toEqual([['jobs', 'job']]);
    expect(listener.text).toBe('');
  });
});

describe.concurrent('a fault', () => {
  scenario('closes only the connections whose outcome is unknown', { env: PATIENT }, async (group) => {
    const before = await group.start();
    const [proxy, quick] = await Promise.all([group.startProxy(), group.startProxy({ args: ['--no-durable'] })]);
    const [idle, subscriber, queuing, waiter] = await Promise.all([
      wireTo(proxy, 'SELECT 2', 'SET kept 1'),
      wireTo(proxy, 'SUBSCRIBE news'),
      wireTo(proxy, 'MULTI', 'INCR queued'),
      wireTo(quick, 'SET unconfirmed 1'),
    ]);
    const [reader, writer, worker] = await Promise.all([1, 2, 3].map(() => wireTo(proxy, 'SELECT 2')));
    send(worker, 'BLPOP jobs 0');
    await awaitBlocked(before.primary, 1);

    // The proxy cannot rule out that the worker's pop ran behind a write of which it has not heard.
    proxy.process.signal('SIGSTOP');
    const direct = await wireTo(before.primary, 'INCR unheard', 'WAIT 2 0');
    before.primary.freeze('redis');
    proxy.process.signal('SIGCONT');
    direct.socket.destroy();
    const asked = await proxy.metric('proxy_commands_total');
    send(reader, 'GET kept', 'PING');
    send(writer, 'INCR doubtful');
    send(queuing, 'INCR queued');
    await eventually(
      () => proxy.metric('proxy_commands_total'),
      (it) => it.toBe(asked + 4),
    );
    before.primary.killRedis();

    expect(await replies(reader, 2)).toEqual(['1', 'PONG']);
    await Promise.all([writer, worker].map(expectClosedUnanswered));
    expect(await idle.ask('MGET', 'kept', 'doubtful')).toEqual(['1', null]);
    send(queuing, 'EXEC');
    expect(await replies(queuing, 2)).toEqual(['QUEUED', ['1', '2']]);
    await idle.ask('PUBLISH', 'news', 'hi');
    expect(await subscriber.event('news')).toBe('hi');
    expect(await proxy.metric('proxy_closed_connections_total', 'unknown-outcome')).toBe(2);

    // On a new connection, WAIT would say yes for a write that it knows nothing of.
    expect(await waiter.ask('PING')).toBe('PONG');
    send(waiter, 'WAIT 1 1000');
    await expectClosedUnanswered(waiter);
  });

  const rarePings = { env: PATIENT, redisArgs: ['--repl-ping-replica-period', '50'] };
  scenario('in a lull leaves a waiting worker connected', rarePings, async (group) => {
    const { primary } = await group.start();
    const proxy = await group.startProxy();
    const worker = await wireTo(proxy, 'INCR key');
    send(worker, 'BLPOP jobs 0');
    await waitFor('the proxy to have read the offset twice', async () =>
      /calls=([2-9]|\d\d)/.test(
        await primary.redis('INFO', 'commandstats').then((info) => infoField(info, 'cmdstat_role') ?? ''),
      ),
    );
    primary.killRedis();
    await eventually(
      () => proxy.metric('proxy_moves_total', 'failure'),
      (it) => it.toBe(1),
    );
    await proxy.redis('RPUSH', 'jobs', 'job');
    expect(await replies(worker, 1)).toEqual([['jobs', 'job']]);
  });

  scenario('that drops packets for a while ends a write on time', { size: 1, network: true }, async (group) => {
    const { primary } = await group.start();
    const proxy = await group.startProxy({ args: ['--max-wait', '2s'] });
    const [reader, writer] = await Promise.all([wireTo(proxy, 'SET key 1'), wireTo(proxy, 'PING')]);
    await group.partition(primary, ['clients']);
    send(reader, 'GET key');
    send(writer, 'INCR other');
    expect(await replies(reader, 1)).toEqual([expect.stringMatching(/^-MASTERDOWN .* which does not answer/)]);
    await writer.closed();
    await eventually(
      () => proxy.http('/readyz'),
      (it) => it.toMatchObject({ status: 503 }),
    );
    await group.heal();
    await proxy.ready();
    expect(await reader.ask('GET', 'key')).toBe('1');
  });

  scenario('that breaks the barrier is named in the log', { size: 2, env: PATIENT }, async (group) => {
    const { primary } = await group.start();
    const proxy = await group.startProxy({ args: ['--max-wait', '1s'] });
    const client = await wireTo(proxy, 'INCR key');
    // Each time that the agent steers Redis, it gives the user its rights again.
    await eventually(
      () => primary.redis('CONFIG', 'GET', 'min-replicas-to-write'),
      (it) => it.toContain('1'),
    );
    await primary.redis('ACL', 'SETUSER', 'autopilot:probe:1', '-wait');
    send(client, 'INCR key');
    await expectClosedUnanswered(client);
    expect(group.journal.text(proxy.name)).toMatch(/Redis refuses the command that would confirm .* NOPERM/);
  });

  scenario('that freezes the host leaves no connection waiting', {}, async (group) => {
    const before = await group.start();
    const proxy = await group.startProxy();
    const [reader, writer, late] = await Promise.all([1, 2, 3].map(() => wireTo(proxy, 'SET key 1')));
    before.primary.freeze();
    send(reader, 'GET key');
    send(writer, 'INCR key');
    await eventually(
      () => proxy.metric('proxy_has_primary'),
      (it) => it.toBe(0),
    );
    send(late, 'INCR key');
    expect(await replies(late, 1)).toEqual(['2']);
    expect(await replies(reader, 1)).toEqual([expect.stringMatching(/^[12]$/)]);
    await expectClosedUnanswered(writer);
  });

  scenario('that cuts the primary off gets no write answered there', { network: true }, async (group) => {
    const before = await group.start();
    const { primary, replicas } = before;
    const on = { address: primary.host, launcher: primary.plan.launcher };
    const [beside, outside] = await Promise.all([group.startProxy({ on }), group.startProxy()]);
    const [stranded, patient, free] = await Promise.all([wireTo(beside), wireTo(beside), wireTo(outside)]);

    await group.partition(primary, ['peers', 'store']);
    send(stranded, 'SET lock first NX');
    await failedOver(group, before, replicas);
    await awaitProxy(group, outside, replicas);
    expect(await free.ask('SET', 'lock', 'second', 'NX')).toBe('OK');
    await expectClosedUnanswered(stranded);

    await group.heal();
    await awaitProxy(group, beside);
    expect(await patient.ask('GET', 'lock')).toBe('second');
  });

  scenario('that leaves no primary gets an error that says why', {}, async (group) => {
    const { primary, replicas } = await group.start();
    const proxy = await group.startProxy({ args: ['--max-wait', '3s'] });
    const [client, selecting] = await Promise.all([wireTo(proxy, 'SET key 1'), wireTo(proxy)]);
    await Promise.all([primary.kill(), replicas[0].kill()]);
    await eventually(
      () => proxy.metric('proxy_has_primary'),
      (it) => it.toBe(0),
    );
    send(client, 'INCR key', 'GET key');
    send(selecting, 'SELECT 1', 'INCR key');
    const error = expect.stringMatching(new RegExp(`^-MASTERDOWN The group ${group.name} has (no|the) primary`));
    expect(await replies(client, 2)).toEqual([error, error]);
    // Its next command would have gone to the wrong database.
    expect(await replies(selecting, 2)).toEqual([error, error]);
    await selecting.closed();

    await group.start();
    await awaitProxy(group, proxy);
    expect(await client.ask('GET', 'key')).toBe('1');
  });

  scenario('that refuses a write for a moment only delays it', { size: 2, env: PATIENT }, async (group) => {
    const { primary } = await group.start();
    const proxy = await group.startProxy();
    const client = await wireTo(proxy, 'SELECT 1');
    // Otherwise the agent would put the setting back at once.
    primary.freeze('agent');
    await primary.redis('CONFIG', 'SET', 'min-replicas-to-write', 5);
    send(client, 'INCR key', 'GET key', 'MULTI', 'INCR key', 'EXEC');
    await eventually(
      () => proxy.metric('proxy_resent_commands_total'),
      (it) => it.toBeGreaterThan(0),
    );
    await primary.redis('CONFIG', 'SET', 'min-replicas-to-write', 1);
    primary.thaw();
    expect(await replies(client, 5)).toEqual(['1', '1', 'OK', 'QUEUED', ['2']]);

    const pretence = 'redis.call("incr", "key"); return redis.error_reply("READONLY You can\'t write")';
    expect(await client.ask('EVAL', pretence, '0')).toMatch(/^-READONLY/);
    expect(await client.ask('GET', 'key')).toBe('3');
  });

  scenario('that kills only the agent changes nothing', { mode: 'sidecar' }, async (group) => {
    const { primary } = await group.start();
    const proxy = await group.startProxy();
    const client = await wireTo(proxy, 'INCR key');
    await primary.signalAgent('SIGKILL');
    await outlast(1.5);
    const barriers = await proxy.metric('proxy_barriers_total');
    expect(await client.ask('INCR', 'key')).toBe('2');
    expect(await proxy.metric('proxy_barriers_total')).toBeGreaterThan(barriers);
  });
});

describe.concurrent('with no voter left', () => {
  scenario('writes go on unconfirmed, and the proxy says so', { size: 2 }, async (group) => {
    const { primary, replicas } = await group.start();
    const proxy = await group.startProxy();
    const client = await wireTo(proxy, 'INCR key');
    await replicas[0].kill();
    expect(await client.ask('INCR', 'key')).toBe('2');
    expect(await proxy.metric('proxy_unconfirmed')).toBe(1);
    await waitFor('the warning', () =>
      group.journal.text(proxy.name).includes('so writes are answered although only the primary'),
    );
    await group.start();
    await eventually(
      () => proxy.metric('proxy_unconfirmed'),
      (it) => it.toBe(0),
    );

    // A replica that stops leaves the group.
    await replicas[0].stop();
    await eventually(
      async () => (await primary.status()).members.length,
      (it) => it.toBe(1),
    );
    expect([await client.ask('INCR', 'key'), await proxy.metric('proxy_unconfirmed')]).toEqual(['3', 1]);
  });

  scenario(
    'a strict group refuses writes, and serves reads',
    { size: 2, env: { AUTOPILOT_STRICT: 'true' } },
    async (group) => {
      const { primary, replicas } = await group.start();
      const proxy = await group.startProxy({ args: ['--max-wait', '2s'] });
      const client = await wireTo(proxy, 'INCR key');
      await replicas[0].kill();
      await waitFor('the fence', async () => (await primary.status()).troubles.some(({ code }) => code === 'no-voter'));
      expect(await client.ask('GET', 'key')).toBe('1');
      expect(await client.ask('INCR', 'key')).toMatch(/^-NOREPLICAS/);
      expect(await proxy.metric('proxy_unconfirmed')).toBe(0);
    },
  );
});
