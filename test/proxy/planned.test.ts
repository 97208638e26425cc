// X2: a planned move gives no error, closes no connection, and loses or repeats nothing.
import { beforeAll, describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { PATIENT } from '../security/support.ts';
import { findProgram } from '../support/programs.ts';
import { outlast, scenario } from '../support/scenario.ts';
import { awaitBlocked, awaitProxy, count, replies, send, switchOver, wireTo } from './support.ts';

describe.concurrent('a planned move', () => {
  for (const [size, mode, args] of [
    [3, 'entrypoint', []],
    [2, 'sidecar', ['--no-durable']],
    [1, 'entrypoint', []],
  ]) {
    const options = { size, mode, password: 'secret', env: PATIENT };
    scenario(`is not seen by writers: ${size} in ${mode} mode ${args}`, options, async (group) => {
      await group.start();
      const proxies = await Promise.all([group.startProxy({ args }), group.startProxy({ args })]);
      const script = await proxies[0].redis('SCRIPT', 'LOAD', 'return redis.call("incr", KEYS[1])');
      const counters = await Promise.all([
        ...proxies.flatMap((proxy, at) => [count(proxy, `one-${at}`), count(proxy, `many-${at}`, 50)]),
        count(proxies[0], 'script', 1, `EVALSHA ${script} 1 script`),
      ]);
      const progress = () => Promise.all(counters.map((counter) => counter.progress()));

      for (let round = 0; size > 1 && round < 3; round++) await progress().then(() => switchOver(group, proxies[0]));
      for (const host of group.hosts) {
        await progress();
        await host.stop();
        if (size === 1) expect(await proxies[0].metric('proxy_has_primary')).toBe(0);
        await host.start();
        await awaitProxy(group, proxies[0]);
      }

      await Promise.all(counters.map((counter) => counter.stop()));
      for (const proxy of proxies) {
        expect(await proxy.metric('proxy_moves_total', 'failure')).toBe(0);
        expect(await proxy.metric('proxy_closed_connections_total')).toBe(0);
      }
    });
  }

  scenario('waits only briefly for a frozen proxy, which then catches up', { size: 2 }, async (group) => {
    const { primary } = await group.start();
    const [proxy, frozen] = await Promise.all([group.startProxy(), group.startProxy()]);
    const idle = await wireTo(frozen, 'SELECT 1', 'SET key 1');
    const worker = await wireTo(frozen);
    send(worker, 'BLPOP jobs 0');
    await awaitBlocked(primary, 1);
    const counter = await count(proxy, 'counter');
    frozen.process.signal('SIGSTOP');
    await switchOver(group, proxy);
    await switchOver(group, proxy);
    await counter.stop();
    frozen.process.signal('SIGCONT');
    await awaitProxy(group, frozen);
    expect(await idle.ask('INCR', 'key')).toBe('2');
    await proxy.redis('RPUSH', 'jobs', 'job');
    expect(await replies(worker, 1)).toEqual([['jobs', 'job']]);
  });

  scenario('lets a transaction that is too large to keep finish first', { size: 2, env: PATIENT }, async (group) => {
    const { primary } = await group.start();
    const proxy = await group.startProxy();
    const client = await wireTo(proxy);
    send(client, 'MULTI', ...Array(6000).fill('INCR key'));
    await replies(client, 6001);
    const moving = switchOver(group, proxy);
    while (!(await primary.status()).handingOver);
    expect((await client.ask('EXEC')).at(-1)).toBe('6000');
    await moving;
    expect(await client.ask('INCR', 'key')).toBe('6001');
  });

  const patientStop = { size: 2, env: { AUTOPILOT_STOP_TIMEOUT: '60s', AUTOPILOT_FAILURE_TIMEOUT: '3s' } };
  scenario('holds writes for as long as a stopping primary feeds its replica', patientStop, async (group) => {
    const { primary, replicas } = await group.start();
    const proxy = await group.startProxy({ args: ['--max-wait', '3s'] });
    const [early, late] = await Promise.all([wireTo(proxy, 'INCR key'), wireTo(proxy)]);
    await replicas[0].redis('CLIENT', 'PAUSE', 60_000, 'WRITE');
    send(early, 'INCR key');
    const stopped = primary.stop();
    await waitFor('the fence', async () => !(await primary.status()).writable);
    send(late, 'INCR other');
    await outlast(3.5);
    expect([early.text, late.text]).toEqual(['', '']);
    await replicas[0].redis('CLIENT', 'UNPAUSE');
    expect([await replies(early, 1), await replies(late, 1), await stopped]).toEqual([['2'], ['1'], 0]);
  });
});

describe.concurrent.each([
  ['Redis 6.2', 'redis-server', '6.2'],
  ['Redis 8', 'redis-server', '8'],
  ['Valkey', 'valkey-server', '9'],
])('on %s', (_title, program, version) => {
  const redisArgs = ['--user', 'app', 'on', '>app-password', '~*', 'allchannels', '+@all'];
  const options = { size: 2, password: 'secret', env: PATIENT, redisArgs };
  beforeAll(async () => void (options.redisServer = await findProgram(program, version)));

  scenario("a connection's state moves with it", options, async (group) => {
    const { primary } = await group.start();
    const proxy = await group.startProxy();
    const other = await wireTo(
      proxy,
      'SET cached 1',
      `MSET ${Array.from({ length: 300 }, (_, n) => `k${n} v`).join(' ')}`,
    );
    const script = await other.ask('SCRIPT', 'LOAD', 'return 7');
    const named = await wireTo(
      proxy,
      'HELLO 3 AUTH app app-password SETNAME first',
      'CLIENT SETNAME second',
      'SELECT 3',
    );
    expect(await named.ask('SELECT', '99')).toMatch(/^-ERR/);
    const wasReset = await wireTo(proxy, 'SELECT 4', 'CLIENT SETNAME gone', 'RESET');
    const subscriber = await wireTo(proxy, 'SUBSCRIBE news', 'SUBSCRIBE old', 'PSUBSCRIBE n*', 'UNSUBSCRIBE old');
    const queuing = await wireTo(proxy, 'MULTI', 'INCR queued', `EVALSHA ${script} 0`, 'SELECT 5');
    const aborted = await wireTo(proxy, 'MULTI', 'INCR aborted');
    expect(await aborted.ask('NO-SUCH-COMMAND')).toMatch(/^-ERR/);
    const watching = await wireTo(proxy, 'WATCH watched');
    const unwatching = await wireTo(proxy, 'WATCH watched');
    const caching = await wireTo(proxy, 'HELLO 3', 'CLIENT TRACKING ON', 'GET cached');
    const monitor = await wireTo(proxy, 'MONITOR');
    const [muted, worker, reader, unblocked] = await Promise.all([1, 2, 3, 4].map(() => wireTo(proxy)));
    const unblockedId = await unblocked.ask('CLIENT', 'ID');
    send(muted, 'CLIENT REPLY OFF', 'INCR muted');
    send(worker, 'BLPOP jobs 0', 'INCR after-job');
    send(reader, 'XREAD BLOCK 0 STREAMS events $');
    send(unblocked, 'BLPOP nothing 0');
    await awaitBlocked(primary, 3);
    let [cursor, keys] = await other.ask('SCAN', '0', 'COUNT', '150');

    const moved = await switchOver(group, proxy);

    expect(await named.ask('CLIENT', 'INFO')).toMatch(/ name=second .* db=3 .* user=app/);
    expect((await named.typed('GET', 'nothing')).type).toBe('_');
    expect(await wasReset.ask('PING')).toMatch(/^-NOAUTH/);

    expect([await other.ask('PUBLISH', 'news', 'hi'), await other.ask('PUBLISH', 'old', 'hi')]).toEqual(['2', '0']);
    expect(await replies(subscriber, 2)).toEqual([
      ['message', 'news', 'hi'],
      ['pmessage', 'n*', 'news', 'hi'],
    ]);

    expect(await queuing.ask('EXEC')).toEqual(['1', '7', 'OK']);
    expect(await aborted.ask('EXEC')).toMatch(/^-EXECABORT/);
    send(watching, 'MULTI', 'INCR watched', 'EXEC', 'MULTI', 'INCR watched', 'EXEC');
    expect(await replies(watching, 6)).toEqual(['OK', 'QUEUED', null, 'OK', 'QUEUED', ['1']]);
    send(unwatching, 'UNWATCH', 'MULTI', 'INCR watched', 'EXEC');
    expect((await replies(unwatching, 4)).at(-1)).toEqual(['2']);

    expect(await replies(caching, 1)).toEqual([['invalidate', null]]);
    await caching.ask('GET', 'cached');
    await other.ask('SET', 'cached', '2');
    expect(await replies(caching, 1)).toEqual([['invalidate', ['cached']]]);
    await waitFor('the monitor to see that', () => monitor.text.includes('"cached" "2"'));

    send(muted, 'INCR muted', 'CLIENT REPLY ON', 'GET muted');
    expect(await replies(muted, 2)).toEqual(['OK', '2']);

    await awaitBlocked(moved.primary, 3);
    send(other, 'RPUSH jobs job', 'XADD events 1-1 a b', `CLIENT UNBLOCK ${unblockedId}`);
    expect(await replies(other, 3)).toEqual(['1', '1-1', '1']);
    expect(await replies(worker, 2)).toEqual([['jobs', 'job'], '1']);
    expect(await replies(reader, 1)).toEqual([[['events', [['1-1', ['a', 'b']]]]]]);
    expect(await replies(unblocked, 1)).toEqual([null]);

    while (cursor !== '0') {
      const [next, more] = await other.ask('SCAN', cursor, 'COUNT', '150');
      [cursor, keys] = [next, [...keys, ...more]];
    }
    expect(new Set(keys.filter((key) => /^k\d/.test(key))).size).toBe(300);

    await switchOver(group, proxy);
    expect(await queuing.ask('CLIENT', 'INFO')).toContain(' db=5 ');
    expect(await proxy.metric('proxy_closed_connections_total')).toBe(0);
  });
});
