import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { FENCED, isParked, matchesDesired } from '../../src/core/model/redis.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { probe } from '../../src/adapters/redis/probe.ts';
import { saveSnapshot } from '../../src/adapters/redis/save.ts';
import { passwordOf } from '../../src/adapters/redis/users.ts';
import { PARKED, startRedis, steer } from './bare-redis.ts';

const USER = 'autopilot:replica:1:b:0123456789ab';
const PROBE = 'autopilot:probe:1';
const parked = { kind: 'parked' };
const primary = (changes = {}) => ({
  ...{ kind: 'primary', groupId: 'g', users: [USER, PROBE], minReplicas: 0, maxLagSeconds: 2, pauseMs: 0 },
  ...changes,
});
const replicaOf = (upstream, changes = {}) => ({ kind: 'replica', groupId: 'g', upstream, user: USER, ...changes });

async function member(args = PARKED, options = {}) {
  const redis = await startRedis(args);
  return { ...redis, ...steer(redis.endpoint, options) };
}

async function pair() {
  const [a, b] = await Promise.all([member(), member()]);
  await a.to(primary());
  await b.to(replicaOf(a.endpoint));
  await expect.poll(async () => (await b.view()).linked && (await a.view()).replicas.length).toBe(1);
  return [a, b];
}

describe('desired states', () => {
  test('a blank Redis is parked, holds nothing and cannot resume', async () => {
    const view = await (await member()).view();
    expect(view).toMatchObject({ role: 'replica', keys: 0, resumable: false, previous: null, users: [] });
    expect(isParked(view)).toBe(true);
  });

  test('each is reached from each other in one batch', async () => {
    const a = await member([...PARKED, '--requirepass', 'p w"d'], { password: 'p w"d' });
    const replica = replicaOf({ host: '127.0.0.1', port: a.endpoint.port });
    for (const desired of [primary(), parked, replica, primary({ minReplicas: FENCED }), replica, parked, primary()]) {
      const { view, refused } = await a.to(desired);
      expect(refused).toBeNull();
      expect(matchesDesired(view, desired)).toBe(true);
    }
  });

  test('one that was meant for another run id changes nothing', async () => {
    const { view, refused } = await (await member()).to(primary(), 'an earlier run');
    expect([isParked(view), view.users, refused]).toEqual([true, [], null]);
  });

  test('repeating one cuts no link', async () => {
    const [a, b] = await pair();
    const client = a.connect();
    const link = async () => /^id=\d+/.exec(await client.call('CLIENT', 'LIST', 'TYPE', 'replica'))[0];
    const before = await link();
    await a.to(primary());
    expect((await b.to(replicaOf(a.endpoint))).view.linked).toBe(true);
    expect(await link()).toBe(before);
    expect((await a.view()).replicas).toMatchObject([b.endpoint]);
  });

  test('roles swap by partial resync', async () => {
    const [a, b] = await pair();
    const client = a.connect();
    await client.set('key', 'value');
    await client.wait(1, 0);
    const old = (await a.to(parked)).view;
    expect((await b.to(primary())).view).toMatchObject({ keys: 1, previous: { replId: old.replId } });
    await a.to(replicaOf(b.endpoint));
    await expect.poll(async () => (await a.view()).linked).toBe(true);
    expect(await b.connect().info('stats')).toMatch(/sync_full:0\r\nsync_partial_ok:1/);
  });

  test("another group's replica does not sync, even without a Redis password", async () => {
    const [a, b] = await Promise.all([member(), member()]);
    await a.to(primary());
    await b.to(replicaOf(a.endpoint, { groupId: 'other' }));
    const client = a.connect();
    await expect.poll(async () => (await client.call('ACL', 'LOG')).flat()).toContain(USER);
    expect(await b.view()).toMatchObject({ linked: false, resumable: false });
  });

  test('a user that no view has shown yet is deleted too', async () => {
    const a = await member();
    await a.poll();
    const [, { view }] = await Promise.all([a.to(primary()), a.to(parked)]);
    expect(view.users).toEqual([]);
  });

  test('a fence sent to a frozen Redis is in force when it wakes', async () => {
    const a = await member();
    await a.to(primary());
    a.child.kill('SIGSTOP');
    const fenced = a.to(primary({ minReplicas: FENCED }));
    a.child.kill('SIGCONT');
    await fenced;
    await expect(a.connect().set('key', 'value')).rejects.toThrow('NOREPLICAS');
  });

  test('a loading Redis gives a view, and says what it refused', async () => {
    const a = await member([]);
    const client = a.connect();
    await client.eval("for i=1,50000 do redis.call('set',i,i) end", 0);
    await client.save();
    const slowly = ['--key-load-delay', '2000', '--loading-process-events-interval-bytes', '1024'];
    const b = steer((await startRedis([...PARKED, '--dir', a.dir, ...slowly], undefined, /Loading RDB/)).endpoint);
    expect(await b.to(parked)).toMatchObject({ view: { loading: true }, refused: expect.stringContaining('LOADING') });
  });
});

describe('pauses and clients', () => {
  const blocked = async (client) => /blocked_clients:(\d+)/.exec(await client.info('clients'))[1];

  test('our pause holds writes until we end it', async () => {
    const a = await member();
    const [writer, reader] = [a.connect(), a.connect()];
    await a.to(primary({ pauseMs: 600_000 }));
    const write = writer.set('key', 'value');
    await expect.poll(() => blocked(reader)).toBe('1');
    await a.to(primary());
    expect(await write).toBe('OK');
  });

  test("someone else's pause is left alone", async () => {
    const a = await member();
    const [writer, reader] = [a.connect(), a.connect()];
    await a.to(primary());
    await reader.call('CLIENT', 'PAUSE', 600_000, 'WRITE');
    writer.set('key', 'value').catch(() => {});
    await expect.poll(() => blocked(reader)).toBe('1');
    await a.to(primary());
    expect(await reader.get('key')).toBeNull();
  });

  test('clients and subscribers are disconnected, but neither replicas nor the agent', async () => {
    const [a] = await pair();
    const [client, subscriber] = [a.connect(), a.connect()];
    await Promise.all([client.ping(), subscriber.subscribe('news')]);
    await a.to(primary({ pauseMs: 600_000 }));
    a.steering.disconnectClients();
    const after = a.poll();
    await Promise.all([once(client, 'end'), once(subscriber, 'end')]);
    expect((await after).view.replicas).toHaveLength(1);
    expect(await a.connect().set('key', 'value')).toBe('OK');
  });
});

describe('the connection', () => {
  test('a crash is reported unasked and to each poll, until a new Redis answers', async () => {
    const a = await member();
    const { runId } = await a.view();
    await a.kill();
    await expect.poll(() => a.seen.at(-1).kind).toBe('redisDown');
    expect((await a.poll()).kind).toBe('redisDown');
    await startRedis(PARKED, a.endpoint.port);
    await expect.poll(async () => (await a.poll()).kind).toBe('redis');
    expect((await a.view()).runId).not.toBe(runId);
  });

  test('an answer that is under way is not delivered after an exit', async () => {
    const a = await member();
    await a.poll();
    a.steering.poll(100);
    a.steering.connection.exited('it was killed');
    a.steering.connection.open();
    await expect.poll(async () => (await a.poll()).kind).toBe('redis');
    expect(a.seen.filter(({ seq }) => seq === 100)).toEqual([]);
  });

  test('a lost connection is not a lost Redis', async () => {
    const a = await member();
    await a.poll();
    await a.connect().call('CLIENT', 'KILL', 'TYPE', 'normal');
    await expect.poll(async () => (await a.poll()).kind).toBe('redis');
    expect(a.seen.map(({ kind }) => kind)).not.toContain('redisDown');
  });

  test("an earlier agent's connection is killed", async () => {
    const redis = await startRedis();
    const older = redis.connect({ connectionName: 'redis-autopilot' });
    await older.call('INFO');
    const ended = once(older, 'end');
    expect((await steer(redis.endpoint).poll()).kind).toBe('redis');
    await ended;
  });

  test.each([
    [['--rename-command', 'CONFIG', ''], undefined, 'needs CONFIG GET'],
    [['--rename-command', 'REPLICAOF', 'hidden'], undefined, 'needs REPLICAOF'],
    [['--user', 'default', 'on', 'nopass', '+@all', '-acl'], undefined, 'needs ACL'],
    [['--cluster-enabled', 'yes', '--cluster-port', 'FREE'], undefined, 'cluster mode'],
    [['--requirepass', 'right'], 'wrong', 'refuses the password'],
    [['--requirepass', 'right'], undefined, 'asks for a password'],
    [[], 'needless', 'asks for none'],
  ])('%j is refused clearly', async (args, password, message) => {
    const port = `${await freePort()}`;
    const a = await member(
      args.map((arg) => (arg === 'FREE' ? port : arg)),
      { password },
    );
    expect(await a.poll()).toMatchObject({ kind: 'redisFailed', reason: expect.stringContaining(message) });
    expect(a.refusals[0].message).toContain(message);
  });
});

describe('a probe', () => {
  const ask = (a, changes = {}) =>
    probe(
      { endpoint: a.endpoint, groupId: 'g', user: PROBE, timeoutMs: 20_000, ...changes },
      { secrets: ['secret'], tls: null },
      async (host) => [host],
    );

  test('gives the run id only of a primary of this group that takes writes', async () => {
    const [a, b] = await pair();
    const { runId } = await a.view();
    expect(await ask(a)).toBe(runId);
    expect(await ask(a, { groupId: 'other' })).toBeNull();
    expect(await ask(b)).toBeNull();
    await a.to(primary({ minReplicas: 1, maxLagSeconds: 60 }));
    expect(await ask(a)).toBe(runId);
    for (const minReplicas of [2, FENCED]) {
      await a.to(primary({ minReplicas }));
      expect(await ask(a)).toBeNull();
    }
  });

  test('leaves no key, and its user can read neither data nor the Redis password', async () => {
    const a = await member();
    await a.to(primary());
    expect(await ask(a)).not.toBeNull();
    expect((await a.view()).keys).toBe(0);
    const client = a.connect({ username: PROBE, password: passwordOf('secret', 'g', PROBE) });
    for (const command of [
      ['CONFIG', 'GET', 'requirepass'],
      ['GET', 'key'],
      ['PERSIST', 'key'],
    ]) {
      await expect(client.call(...command)).rejects.toThrow('NOPERM');
    }
  });

  test('gives null for a frozen or dead Redis', async () => {
    const a = await member();
    await a.to(primary());
    a.child.kill('SIGSTOP');
    expect(await ask(a, { timeoutMs: 100 })).toBeNull();
    await a.kill();
    expect(await ask(a)).toBeNull();
  });
});

describe('a save', () => {
  test('waits out one that began too early', async () => {
    const a = await member(['--rdb-key-save-delay', '200000', '--dbfilename', 'mine.rdb']);
    const client = a.connect();
    await client.set('early', 1);
    await client.bgsave();
    await client.set('late', 1);
    expect(existsSync(join(a.dir, await saveSnapshot(a.steering.connection)))).toBe(true);
    expect(await client.info('persistence')).toContain('rdb_changes_since_last_save:0');
  });

  test('works on a parked Redis that serves no stale data, which then still serves none', async () => {
    const a = await member(['--replicaof', '127.0.0.1', '0', '--replica-serve-stale-data', 'no']);
    expect(existsSync(join(a.dir, await saveSnapshot(a.steering.connection)))).toBe(true);
    const [reply] = await a.steering.connection.ask([['GET', 'key']]);
    expect(reply.message).toMatch(/^MASTERDOWN/);
  });

  test('that fails says so, and shows in the view where it stops writes', async () => {
    const a = await member(['--save', '3600', '1']);
    rmSync(a.dir, { recursive: true });
    await expect(saveSnapshot(a.steering.connection)).rejects.toThrow('could not write');
    expect((await a.view()).diskFailed).toBe(true);
    await a.connect().config('SET', 'stop-writes-on-bgsave-error', 'no');
    expect((await a.view()).diskFailed).toBe(false);
  });

  test('gives up on a frozen Redis', async () => {
    const a = await member();
    a.child.kill('SIGSTOP');
    await expect(saveSnapshot(a.steering.connection, 100)).rejects.toThrow('did not finish');
  });
});
