import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { attempt, authority, clientTls, mount, PATIENT } from '../security/support.ts';
import { Wire } from '../sentinel/wire.ts';
import { eventually, scenario } from '../support/scenario.ts';
import { awaitProxy, replies, switchOver, wireTo } from './support.ts';

const logged = (group, proxy, text) => waitFor(text, () => group.journal.text(proxy.name).includes(text));

describe.concurrent('the proxy lets nobody in that Redis would not', () => {
  const locked = { AUTOPILOT_REDIS_USER: 'autopilot', AUTOPILOT_SECRET: 'group-secret', ...PATIENT };
  const redisArgs = ['--user', 'app', 'on', '>app-password', '~*', '+@all', '-@admin'];
  scenario(
    'with mutual TLS and ACL users',
    { size: 2, password: 'secret', env: locked, redisArgs },
    async (group, onEnd) => {
      const secret = await (await authority(group.dir)).issue();
      const tls = clientTls(secret);
      const plain = { AUTOPILOT_TLS_DIR: mount(join(group.dir, 'tls'), secret), AUTOPILOT_REDIS_PASSWORD: undefined };
      const env = { ...plain, AUTOPILOT_TLS_AUTH_CLIENTS: 'true' };
      for (const host of group.hosts) Object.assign(host.env, env, { AUTOPILOT_REDIS_PASSWORD: 'secret' });
      await group.start();
      const [proxy, lax] = await Promise.all([group.startProxy({ env }), group.startProxy({ env: plain })]);
      const app = { username: 'app', password: 'app-password' };

      expect(await attempt(proxy, { tls }, 'GET', 'key')).toMatch(/^refused: NOAUTH/);
      expect(await attempt(proxy, { ...app, tls }, 'CONFIG', 'GET', 'port')).toMatch(/^refused: NOPERM/);
      const anonymous = { ...app, tls: { ca: tls.ca, servername: tls.servername } };
      expect(await attempt(proxy, anonymous, 'PING')).toMatch(/^refused/);
      expect(await attempt(proxy, app, 'PING')).toMatch(/^refused/);
      expect(await attempt(lax, anonymous, 'PING')).toMatch(/^refused/);
      await logged(group, lax, "Set the proxy's tlsAuthClients");

      const [writer, worker] = await Promise.all([1, 2].map(() => connectTo({ ...proxy, ...app, tls }, 60_000)));
      onEnd(() => [writer, worker].forEach((redis) => redis.disconnect()));
      const job = worker.blpop('jobs', 0);
      const large = 'x'.repeat(3_000_000);
      await writer.set('key', large);
      await switchOver(group, proxy);
      await writer.rpush('jobs', 'job');
      expect([(await writer.get('key')) === large, await job]).toEqual([true, ['jobs', 'job']]);
      expect(await proxy.metric('proxy_barriers_total')).toBeGreaterThan(1);
    },
  );

  scenario('in protected mode', { size: 1, network: true }, async (group) => {
    const [host] = group.hosts;
    Object.assign(host.env, { AUTOPILOT_BIND: '0.0.0.0', AUTOPILOT_ADVERTISE: '127.0.0.1' });
    const proxy = await group.addProxy({ on: { address: host.host, launcher: host.plan.launcher } });
    proxy.start();
    const early = await waitFor('the port', () => Wire.open(proxy.redisPort, proxy.host));
    early.write('SET key early\r\n');
    await group.start();
    await proxy.ready();
    const late = await Wire.open(proxy.redisPort, proxy.host);
    for (const wire of [early, late])
      expect(await replies(wire, 1)).toEqual([expect.stringMatching(/^-DENIED .* protected mode/)]);
    expect(await proxy.metric('proxy_barriers_total')).toBe(0);
    expect(await proxy.metric('proxy_refused_connections_total')).toBe(2);
  });

  scenario(
    'after a change of password, which it never logs',
    { size: 2, env: { ...PATIENT, AUTOPILOT_ROTATION_GRACE: '3s' } },
    async (group) => {
      const file = join(group.dir, 'password');
      writeFileSync(file, 'first-password\r\n');
      const env = { AUTOPILOT_REDIS_PASSWORD_FILE: file, AUTOPILOT_LOG_LEVEL: 'debug' };
      for (const host of group.hosts) Object.assign(host.env, env);
      await group.start();
      const [proxy, stranger] = await Promise.all([
        group.startProxy({ env }),
        group.addProxy({ env: { AUTOPILOT_SECRET: 'wrong-secret' } }),
      ]);
      stranger.start();
      const [old, renewed] = await Promise.all([1, 2].map(() => wireTo(proxy, 'AUTH first-password', 'INCR key')));

      writeFileSync(file, 'second-password\n');
      for (const host of group.hosts)
        await eventually(
          () => attempt(host, { password: 'first-password' }, 'PING'),
          (it) => it.toMatch(/WRONGPASS/),
        );
      expect([await old.ask('INCR', 'key'), await renewed.ask('AUTH', 'second-password')]).toEqual(['3', 'OK']);
      await awaitProxy(group, proxy);
      await eventually(
        () => proxy.metric('proxy_agents'),
        (it) => it.toBe(2),
      );
      await switchOver(group, proxy);
      expect(await renewed.ask('INCR', 'key')).toBe('4');
      await old.closed();
      await logged(group, proxy, 'as after a change of password');

      await logged(group, stranger, 'as it does for another secret');
      expect((await stranger.http('/readyz')).status).toBe(503);
      expect(group.journal.text()).not.toMatch(/(first|second)-password|wrong-secret/);
    },
  );
});
