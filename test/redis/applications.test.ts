import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, onTestFinished, test } from 'vitest';
import { FENCED } from '../../src/core/model/redis.ts';
import { PARKED, startRedis, steer } from './bare-redis.ts';

const parked = { kind: 'parked' };
const primary = { kind: 'primary', groupId: 'g', users: [], minReplicas: 0, maxLagSeconds: 2, pauseMs: 0 };

const WRITES = {
  'a command': (client) => client.set('key', 1),
  'a transaction': (client) => client.multi().incr('key').exec(),
  'a script': (client) => client.eval("return redis.call('incr', 'key')", 0),
  'a blocking command': (client) => client.blpop('key', 1),
};
const writeThenRead = (client) => client.pipeline().set('key', 1).get('key').exec();

describe.each(['6.2', '7.2', '8'])('Redis %s', (version) => {
  /** A parked Redis, which is polled as regularly as an agent would. */
  async function member() {
    const redis = await startRedis(PARKED, undefined, undefined, version);
    const agent = steer(redis.endpoint);
    await agent.poll();
    const beat = setInterval(() => agent.steering.poll(0), 200);
    onTestFinished(() => clearInterval(beat));

    /** A client that does one thing again and again, whatever the answer, and never reconnects. */
    const repeat = async (action) => {
      const client = redis.connect();
      await once(client, 'ready');
      void (async () => {
        while (client.status === 'ready') await Promise.all([action(client).catch(() => {}), sleep(30)]);
      })();
      return client;
    };
    return { ...redis, ...agent, repeat };
  }

  test('a replica disconnects each kind of writer, and no reader', async () => {
    const { repeat, connect } = await member();
    const subscriber = connect();
    await subscriber.subscribe('news');
    const readers = [
      subscriber,
      await repeat((client) => client.get('key')),
      await repeat((client) => client.xread('BLOCK', 100, 'STREAMS', 'stream', '$')),
    ];
    // Redis counts this as a rejected GET, which must not make every GET a suspect.
    await connect()
      .call('GET', 'too', 'many')
      .catch(() => {});
    for (const [kind, write] of Object.entries(WRITES)) {
      const writer = await repeat(write);
      await expect.poll(() => writer.status, { message: kind }).toBe('end');
    }
    expect(readers.filter(({ status }) => status !== 'ready')).toEqual([]);
  });

  test('a writer whose last command is always a read is found too', async () => {
    const { repeat, connect, to } = await member();
    await to(primary);
    await to(parked);
    const subscriber = connect();
    await subscriber.subscribe('news');
    const reader = await repeat((client) => client.get('key'));
    const writer = await repeat(writeThenRead);
    await expect.poll(() => writer.status).toBe('end');
    expect(subscriber.status).toBe('ready');
    // Only from 8.8 on does Redis show which of two busy clients it has refused.
    if (version === '8') expect(reader.status).toBe('ready');
  });

  test('a reader is not taken for a writer because Redis rejected a part of its connection setup', async () => {
    const { repeat, connect } = await member();
    const disconnectAWriter = async () => {
      const writer = await repeat(WRITES['a command']);
      await expect.poll(() => writer.status).toBe('end');
    };
    const reader = connect();
    await reader.call('SELECT', 0);
    await disconnectAWriter();
    // ioredis and node-redis ask this of every server.
    await expect(reader.call('CLIENT', 'MAINT_NOTIFICATIONS', 'ON')).rejects.toThrow(/unknown subcommand/i);
    await reader.get('key');
    await disconnectAWriter();
    expect(await reader.get('key')).toBeNull();
  });

  test('a fenced primary disconnects writers, and one that takes writes never does', async () => {
    const { repeat, to } = await member();
    await to({ ...primary, minReplicas: 1 });
    const writer = await repeat(WRITES['a command']);
    await sleep(1000);
    expect(writer.status).toBe('ready');
    await to({ ...primary, minReplicas: FENCED });
    await expect.poll(() => writer.status).toBe('end');
  });

  test('a job shows in the view, even if its worker is blocked again at once', async () => {
    const { connect, to, poll } = await member();
    await to(primary);
    const [worker, producer] = [connect(), connect()];
    const [first] = [1, 2].map(() => worker.brpop('jobs', 0).catch(() => {}));
    await expect.poll(() => producer.info('clients')).toContain('blocked_clients:1');
    const { view: before } = await poll();
    expect((await poll()).view.blockingCalls).toBe(before.blockingCalls);
    await Promise.all([producer.rpush('jobs', 'job'), first]);
    expect((await poll()).view).toMatchObject({ blockedClients: 1, blockingCalls: before.blockingCalls + 1 });
  });

  test('a demotion closes a blocked client without an error reply', async () => {
    const { connect, to } = await member();
    await to(primary);
    const outcome = connect()
      .blpop('jobs', 0)
      .catch(({ message }) => message);
    const observer = connect();
    await expect.poll(() => observer.info('clients')).toContain('blocked_clients:1');
    await to(parked);
    expect(await outcome).toBe('Connection is closed.');
  });

  test("so does a replica's change of primary, which spares readers if none is blocked", async () => {
    const { connect, to, poll } = await member();
    const replicaOf = (port) => ({ kind: 'replica', groupId: 'g', upstream: { host: '127.0.0.1', port }, user: 'u' });
    const reader = connect();
    await reader.get('key');
    await to(replicaOf(1));
    expect(await reader.get('key')).toBeNull();

    const outcome = connect()
      .xread('BLOCK', 0, 'STREAMS', 'stream', '$')
      .catch(({ message }) => message);
    await expect.poll(() => reader.info('clients')).toContain('blocked_clients:1');
    await poll();
    await to(parked);
    expect(await outcome).toBe('Connection is closed.');
  });
});
