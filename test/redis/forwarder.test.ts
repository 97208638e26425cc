import { once } from 'node:events';
import { connect } from 'node:net';
import { Redis } from 'ioredis';
import { expect, onTestFinished, test } from 'vitest';
import { freePort } from '../../src/tools/lab/ports.ts';
import { Forwarder } from '../../src/adapters/redis/forwarder.ts';
import { startRedis } from './bare-redis.ts';

async function forwarding() {
  const [redis, port, forwarder] = [await startRedis([]), await freePort(), new Forwarder()];
  forwarder.listen(['127.0.0.1'], port);
  onTestFinished(() => forwarder.stopListening());
  const client = () => {
    const each = new Redis({ port, host: '127.0.0.1', retryStrategy: null }).on('error', () => {});
    onTestFinished(() => each.disconnect());
    return each;
  };
  return { forwarder, port, client, direct: redis.connect(), forward: () => forwarder.forwardTo(redis.endpoint) };
}

test('a connection waits for a primary, and then carries a value of any size both ways', async () => {
  const { client, forward } = await forwarding();
  const [redis, value] = [client(), 'x'.repeat(20 << 20)];
  const written = redis.set('key', value);
  await once(redis, 'connect');
  forward();
  expect(await written).toBe('OK');
  expect((await redis.get('key')) === value).toBe(true);
});

test('the request of a client that gave up while it waited never runs', async () => {
  const { port, client, direct, forward } = await forwarding();
  const socket = connect(port, '127.0.0.1').end('INCR count\r\n');
  await once(socket.resume(), 'close');
  forward();
  await client().ping();
  expect(await direct.get('count')).toBeNull();
});

test('a command for one server does not reach the new primary', async () => {
  const { client, direct, forward } = await forwarding();
  forward();
  for (const [name, ...args] of [['shutdown'], ['REPLICAOF', '127.0.0.1', '0'], ['config', 'set', 'maxmemory', '1']]) {
    const redis = client();
    await redis.ping();
    await expect(redis.call(name, args)).rejects.toThrow('TRYAGAIN');
  }
  expect(await direct.set('key', 1)).toBe('OK');
});

test('at the end a worker gets the job that it was waiting for, and asks for no other', async () => {
  const { forwarder, client, direct, forward } = await forwarding();
  forward();
  const [worker, idle] = [client(), client()];
  await Promise.all([worker.ping(), idle.ping()]);
  const job = worker.brpop('jobs', 0);
  await expect.poll(() => direct.info('clients')).toContain('blocked_clients:1');

  const ended = forwarder.windDown();
  await direct.lpush('jobs', 'first', 'second');
  expect(await job).toEqual(['jobs', 'first']);
  await expect(worker.brpop('jobs', 0)).rejects.toThrow('Connection is closed');
  await ended;
  await expect.poll(() => idle.status).toBe('end');
  expect(await direct.lrange('jobs', 0, -1)).toEqual(['second']);
});
