// The proxy's process: its start, its limits and its stop.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect } from 'vitest';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { PATIENT } from '../security/support.ts';
import { request, Wire } from '../sentinel/wire.ts';
import { eventually, outlast, scenario } from '../support/scenario.ts';
import { awaitBlocked, awaitProxy, count, replies, send, switchOver, wireTo } from './support.ts';

describe.concurrent('a proxy', () => {
  scenario('names the cause when it cannot start', { size: 1 }, async (group) => {
    const { primary } = await group.start();
    const { httpPort } = (await group.addProxy()).plan;
    const failure = async (...args) => {
      const { code, stderr } = await group.cli(['proxy', '--bind', '127.0.0.1', '--http-port', `${httpPort}`, ...args]);
      expect(code).toBe(1);
      return stderr;
    };
    const peers = ['--peers', `127.0.0.1:${primary.plan.httpPort}`];
    expect(await failure()).toContain('Name one or more with --peers');
    expect(await failure(...peers, '--listen', '6379')).toMatch(/--listen gives proxyListen .*\nExpected host:port/);
    expect(await failure(...peers, '--listen', `127.0.0.1:${primary.redisPort}`)).toContain('it is in use');
  });

  scenario('may start before its group, and learns the members that it was not told of', { size: 1 }, async (group) => {
    const proxy = await group.addProxy({ args: ['--max-wait', '60s'] });
    proxy.start();
    await eventually(
      () => proxy.http('/readyz'),
      (it) => it.toEqual({ status: 503, body: expect.stringContaining('none of its agents') }),
    );
    const [early, worker, impatient] = await Promise.all([1, 2, 3].map(() => wireTo(proxy)));
    send(early, 'INCR key');
    send(worker, 'BLPOP jobs 0');
    send(impatient, 'INCR key');
    await outlast(0.5);
    impatient.socket.end();

    const { primary: first } = await group.start();
    expect(await replies(early, 1)).toEqual(['1']);
    await group.join();
    await group.settled();
    await group.leave(first);
    await awaitProxy(group, proxy);
    expect([await early.ask('INCR', 'key'), await early.ask('RPUSH', 'jobs', 'job')]).toEqual(['2', '1']);
    expect(await replies(worker, 1)).toEqual([['jobs', 'job']]);
  });

  scenario(
    'keeps large values apart, for fast and slow clients and through a move',
    { size: 2, env: PATIENT },
    async (group, onEnd) => {
      await group.start();
      const proxy = await group.startProxy();
      let isRunning = true;
      const client = async (bytes, at) => {
        const redis = await connectTo(proxy, 60_000);
        onEnd(() => redis.disconnect());
        while (isRunning) {
          const values = [1, 2, 3].map(() => randomBytes(bytes));
          const written = values.map((value, index) => redis.set(`${at}:${index}`, value));
          const read = values.map((_, index) => redis.getBuffer(`${at}:${index}`));
          if (at % 2 === 0) {
            redis.stream.pause();
            await sleep(20);
            redis.stream.resume();
          }
          await Promise.all(written);
          expect((await Promise.all(read)).map((value, index) => value.equals(values[index]))).toEqual([
            true,
            true,
            true,
          ]);
          await sleep(10);
        }
      };
      const clients = Promise.all([5000, 5000, 100_000, 100_000, 1_200_000, 300_000].map(client));
      await Promise.race([clients, outlast(1).then(() => switchOver(group, proxy))]);
      isRunning = false;
      await clients;
    },
  );

  scenario('bounds its clients, and what each makes it hold', { size: 1 }, async (group) => {
    const { primary } = await group.start();
    const proxy = await group.startProxy({ args: ['--max-clients', '2'] });
    const [deaf, other] = [await wireTo(proxy), await wireTo(proxy)];
    const third = await Wire.open(proxy.redisPort);
    expect(await replies(third, 1)).toEqual(['-ERR max number of clients reached']);

    await other.ask('SET', 'large', 'x'.repeat(100_000));
    deaf.socket.pause();
    deaf.write(request('GET', 'large').repeat(1000));
    await waitFor('Redis to hold the replies', async () => /omem=\d{8}/.test(await primary.redis('CLIENT', 'LIST')));
    await outlast(0.5);
    expect(await other.ask('PING')).toBe('PONG');
    expect(await proxy.metric('proxy_buffered_bytes')).toBeLessThan(3 * 1024 * 1024);
    let bytes = 0;
    deaf.socket
      .removeAllListeners('data')
      .on('data', (chunk) => (bytes += chunk.length))
      .resume();
    await eventually(
      () => bytes,
      (it) => it.toBe(1000 * '$100000\r\n\r\n'.length + 100_000_000),
    );
  });

  scenario(
    'closes the client that holds most when all together hold too much',
    { size: 1, env: PATIENT },
    async (group) => {
      await group.start();
      const proxy = await group.startProxy();
      const [greedy, other] = [await wireTo(proxy), await wireTo(proxy, 'SUBSCRIBE news')];
      const subscribing = async () => {
        for (let channel = 0; channel < 35_000; channel += 10) {
          send(
            greedy,
            ...Array.from({ length: 10 }, (_, at) => `SUBSCRIBE ${String(channel + at).padEnd(10_000, 'x')}`),
          );
          await replies(greedy, 10);
        }
      };
      await expect(subscribing()).rejects.toThrow('The connection is closed.');
      expect(await proxy.metric('proxy_closed_connections_total', 'memory')).toBe(1);
      expect(await other.ask('PING')).toEqual(['pong', '']);
    },
  );

  scenario('stops with no job lost, and no write left in doubt', { size: 2, env: PATIENT }, async (group) => {
    const { primary } = await group.start();
    const proxy = await group.startProxy({ args: ['--max-wait', '1s'] });
    const [sleeper, worker, subscriber] = await Promise.all([
      wireTo(proxy),
      wireTo(proxy),
      wireTo(proxy, 'SUBSCRIBE a'),
    ]);
    send(sleeper, 'BLPOP nothing 0');
    await awaitBlocked(primary, 1);
    const counter = await count(proxy, 'key');
    const producer = await wireTo(primary);
    let [pushed, taken] = [0, 0];
    const working = (async () => {
      for (;;) taken += (await worker.ask('BLPOP', 'jobs', '0')).length / 2;
    })().catch(() => {});
    const producing = (async () => {
      for (; !worker.socket.closed; await sleep(1)) await producer.ask('RPUSH', 'jobs', String(pushed++));
    })();
    await outlast(1.5);

    expect(await proxy.stop()).toBe(0);
    await Promise.all([working, producing, sleeper.closed(), subscriber.closed()]);
    expect(sleeper.text).toBe('');
    expect(taken).toBeGreaterThan(0);
    expect(taken + (await primary.redis('LLEN', 'jobs'))).toBe(pushed);
    await expect(counter.progress()).rejects.toThrow('The connection is closed.');
    expect(await primary.redis('GET', 'key')).toBe(String(counter.value));
  });
});
