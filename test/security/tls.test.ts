import { X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { join } from 'node:path';
import { connect } from 'node:tls';
import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { expectPromisesKept, failedOver, MODES, outlast, scenario } from '../support/scenario.ts';
import { attempt, authority, clientTls, mount, PATIENT } from './support.ts';

const MUTUAL = { AUTOPILOT_TLS_AUTH_CLIENTS: 'true', AUTOPILOT_TLS_SERVER_NAME: 'redis.test' };

function install(host, secret) {
  host.env.AUTOPILOT_TLS_DIR = mount(join(host.plan.dir, 'tls'), secret);
}

async function secure(group) {
  const ca = await authority(group.dir);
  const secret = await ca.issue();
  for (const host of group.hosts) {
    install(host, secret);
    host.tls = clientTls(secret);
  }
  return { ca, secret };
}

/** The serial numbers of the certificates on all three ports. */
function serialsOf(host) {
  const serialOn = async (port) => {
    const socket = connect({ host: host.host, port, ...host.tls }).on('error', () => {});
    await once(socket, 'secureConnect');
    const { serialNumber } = socket.getPeerCertificate();
    socket.destroy();
    return serialNumber;
  };
  return Promise.all([host.redisPort, host.plan.httpPort, host.plan.sentinelPort].map(serialOn));
}

async function renew(host, secret) {
  install(host, secret);
  const { serialNumber } = new X509Certificate(secret['tls.crt']);
  await waitFor('the new certificate', async () => (await serialsOf(host)).every((each) => each === serialNumber));
}

describe.concurrent('TLS', () => {
  for (const mode of MODES) {
    const options = { mode, size: 2, password: 'password', env: { ...MUTUAL, ...PATIENT } };
    scenario(`certificates and their authority change under load, in ${mode} mode`, options, async (group) => {
      const { ca } = await secure(group);
      const before = await group.start();
      const writer = await group.write(10);

      const next = await authority(group.dir);
      const both = { 'ca.crt': ca.pem + next.pem };
      for (const host of group.hosts) host.tls = { ...host.tls, ca: both['ca.crt'] };
      await Promise.all(group.hosts.map(async (host) => renew(host, { ...(await ca.issue()), ...both })));
      for (const host of group.hosts) await renew(host, { ...(await next.issue()), ...both });
      const last = await next.issue();
      const former = before.primary.tls;
      for (const host of group.hosts) host.tls = clientTls(last);
      await Promise.all(group.hosts.map((host) => renew(host, last)));

      expect(await attempt(before.primary, { tls: former, password: 'password' }, 'PING')).toContain('refused');
      await writer.progress();
      expect(writer.history.refusals).toEqual([]);
      const { primary, record } = await group.settled();
      expect(record.primary).toEqual(before.record.primary);

      primary.killRedis();
      await failedOver(group, before);
      await expectPromisesKept(group, writer);
    });
  }

  scenario('only probes get by without a certificate', { env: MUTUAL }, async (group) => {
    const { secret } = await secure(group);
    const stranger = clientTls({ ...(await (await authority(group.dir)).issue()), 'ca.crt': secret['ca.crt'] });
    const { primary } = await group.start();
    for (const port of [primary.redisPort, primary.plan.sentinelPort]) {
      expect(await attempt(primary, { port, tls: primary.tls }, 'PING')).toBe('PONG');
      for (const tls of [undefined, { ca: secret['ca.crt'], servername: 'redis.test' }, stranger]) {
        expect(await attempt(primary, { port, tls }, 'PING')).toContain('refused');
      }
    }
    const sentinel = { port: primary.plan.sentinelPort, tls: primary.tls };
    const address = await attempt(primary, sentinel, 'SENTINEL', 'get-master-addr-by-name', group.name);
    expect(address).toEqual([primary.host, String(primary.redisPort)]);
    expect((await primary.http('/primary')).code).toBe(200);
    expect((await primary.http('/metrics')).body).toMatch(/tls_certificate_expiry_timestamp_seconds\S* \d{10}/);
    expect((await primary.cli(['health'])).code).toBe(0);
  });

  scenario(
    'a primary whose agent is dead is probed over TLS, and stays',
    { env: { AUTOPILOT_FAILURE_TIMEOUT: '2s' } },
    async (group) => {
      const { secret } = await secure(group);
      const { primary, record } = await group.start();
      const anonymous = { ca: secret['ca.crt'], servername: 'redis.test' };
      await primary.signalAgent('SIGKILL');
      await outlast(5);
      expect(await attempt(primary, { tls: anonymous }, 'SET', 'key', 'value')).toBe('OK');
      await primary.start();
      expect((await group.settled()).record.primary).toEqual(record.primary);
    },
  );
});
