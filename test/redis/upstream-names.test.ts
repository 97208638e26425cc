import { expect, test } from 'vitest';
import { DnsCache } from '../../src/base/dns-cache.ts';
import { startRedis, steer } from './bare-redis.ts';

const USER = 'autopilot:replica:1:b:0';

test('Redis is given an address, and the core sees the name', async () => {
  const [a, b] = await Promise.all([startRedis(), startRedis()]);
  const primary = { kind: 'primary', groupId: 'g', users: [USER], minReplicas: 0, maxLagSeconds: 10, pauseMs: 0 };
  await steer(a.endpoint).to(primary);
  const upstream = { host: 'a.test', port: a.endpoint.port };
  const desired = { kind: 'replica', groupId: 'g', upstream, user: USER };

  const agent = steer(b.endpoint, { resolver: new DnsCache(async () => ['127.0.0.1']) });
  expect(await agent.to(desired)).toMatchObject({
    refused: 'a.test does not resolve',
    view: { upstream: { port: 0 } },
  });
  expect(await agent.to(desired)).toMatchObject({ refused: null, view: { upstream } });
  await expect.poll(async () => (await agent.view()).linked).toBe(true);
  expect(await b.connect().info('replication')).toContain('master_host:127.0.0.1');
  agent.steering.connection.close();

  // An agent that starts while DNS hangs leaves the link alone.
  const next = steer(b.endpoint, { resolver: new DnsCache(() => new Promise(() => {})) });
  expect((await next.to(desired)).view).toMatchObject({ upstream, linked: true });
});
