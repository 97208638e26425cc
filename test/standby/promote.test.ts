import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { withStore } from '../../src/client/store.ts';
import { agentPath } from '../../src/adapters/data-dir/paths.ts';
import { ask } from '../../src/tools/lab/client.ts';
import { makeCertificate } from '../../src/tools/lab/servers/certificate.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { loadSettings } from '../../src/config/load.ts';
import { promote } from '../../src/features/standby/promote.ts';
import { awaitProxy, wireTo } from '../proxy/support.ts';
import { outlast, succeed, troubleOf } from '../support/scenario.ts';
import { sharedStore } from '../support/shared.ts';
import { field, following, move, PASSWORD, standbyOf } from './outside.ts';

const isStandby = async (group) => JSON.parse(await succeed(group, 'status', '--json')).standby;

move('a promotion that fails resumes the source, and changes nothing', async (lab, expect) => {
  const source = await lab.redis(['min-replicas-max-lag 0']);
  const group = await lab.group({ size: 1, env: standbyOf(source) });
  const writer = await lab.write(() => [source]);
  const primary = await following(group.hosts, source);

  const denied = await group.cli(['promote'], { AUTOPILOT_STANDBY_PASSWORD: 'wrong' });
  expect(denied.stderr).toMatch(/Cannot ask the source.*WRONGPASS/);

  // The standby has long passed the stranger's offset, but in another replication history.
  const stranger = await lab.redis();
  const mistaken = await group.cli(['promote', '--timeout', '2s'], standbyOf(stranger));
  expect(mistaken.stderr).toContain('The source is as it was.');
  expect(await ask(stranger, 'SET', 'a', '1')).toBe('OK');

  const settings = loadSettings({}, group.env);
  const afterCtrlC = { force: true, timeoutMs: 2000, deadline: () => AbortSignal.abort(), print() {} };
  await withStore(settings, async (store) => {
    const { revision } = (await store.read()).record;
    await expect(promote(settings, store, afterCtrlC)).rejects.toThrow('was interrupted');
    expect((await store.read()).record).toMatchObject({ standby: true, revision });
  });

  primary.freeze('agent');
  const late = await group.cli(['promote', '--timeout', '2s']);
  primary.thaw();
  expect(late.code).toBe(1);
  expect(late.stderr).toContain('The source is as it was.');
  expect(await ask(source, 'CONFIG', 'GET', 'min-replicas-max-lag')).toEqual(['min-replicas-max-lag', '0']);
  await writer.progress();
  await following(group.hosts, source);
  expect(await isStandby(group)).toBe(true);

  await succeed(group, 'promote');
  await expect(ask(source, 'SET', 'a', '1')).rejects.toThrow(/NOREPLICAS/);
  expect((await writer.audit(primary)).lost).toEqual([]);
  expect((await group.cli(['promote'])).stderr).toContain('is not a standby');
});

move('a proxy serves reads from a standby, and writes once that is promoted', async (lab, expect) => {
  const source = await lab.redis();
  await ask(source, 'SET', 'key', '1');
  const group = await lab.group({ size: 2, env: standbyOf(source) });
  await following(group.hosts, source);
  const proxy = await group.startProxy();
  const client = await wireTo(proxy);
  expect(await client.ask('EVAL', 'return redis.call("get", "key")', '0')).toBe('1');
  await expect(proxy.redis('INCR', 'key')).rejects.toThrow(/^READONLY/);
  expect(await proxy.metric('proxy_unconfirmed')).toBe(0);

  await succeed(group, 'promote');
  await awaitProxy(group, proxy);
  expect(await client.ask('INCR', 'key')).toBe('2');
  expect(await proxy.metric('proxy_barriers_total')).toBeGreaterThan(0);
});

move('a source that forbids pausing is promoted once its writes have stopped', async (lab, expect) => {
  const source = await lab.redis(['user mover on >secret +psync +replconf +ping +info']);
  const file = join(lab.dir, 'password');
  writeFileSync(file, 'secret\r\n');
  const login = {
    AUTOPILOT_STANDBY_USER: 'mover',
    AUTOPILOT_STANDBY_PASSWORD: '',
    AUTOPILOT_STANDBY_PASSWORD_FILE: file,
  };
  const group = await lab.group({ size: 1, env: standbyOf(source, login) });
  const writer = await lab.write(() => [source]);
  const primary = await following(group.hosts, source);

  const busy = await group.cli(['promote', '--timeout', '1500ms']);
  expect(busy.stdout).toContain('does not allow pausing');
  expect(busy.stderr).toContain('still takes writes');

  await writer.stop();
  expect(await succeed(group, 'promote')).toContain('would still take writes');
  expect((await writer.audit(primary)).lost).toEqual([]);
});

move('a Redis 6.2 source that runs scripts stays paused, as they would pass a fence', async (lab, expect) => {
  const source = await lab.redis([], { version: '6.2' });
  const script = ['EVAL', "return redis.call('INCR', 'n')", '0'];
  await ask(source, ...script);
  const group = await lab.group({ size: 1, env: standbyOf(source) });
  const primary = await following(group.hosts, source);

  expect(await succeed(group, 'promote')).toContain('The source runs scripts');
  ask(source, ...script).catch(() => {});
  await expect.poll(() => field(source, 'blocked_clients')).toBe('1');
  expect([await ask(source, 'GET', 'n'), await primary.redis('GET', 'n')]).toEqual(['1', '1']);
});

move('with its source gone a standby still fails over, and --force promotes it for good', async (lab, expect) => {
  const source = await lab.redis();
  await ask(source, 'SET', 'kept', 'yes');
  const group = await lab.group({ env: standbyOf(source) });
  const first = await following(group.hosts, source);
  await source.daemon.stop();
  expect((await troubleOf(first, 'source-down')).remedy).toContain('promote --force');
  expect((await group.cli(['promote'])).stderr).toContain('promote --force');

  await first.kill();
  const others = group.hosts.filter((host) => host !== first);
  const leads = async (host) => (await host.status())?.role === 'primary';
  await waitFor('a new primary', async () => (await Promise.all(others.map(leads))).includes(true));
  await succeed(group, 'promote', '--force');
  await first.start();
  const { primary } = await group.settled();
  expect(await primary.redis('SET', 'new', 'yes')).toBe('OK');
  for (const host of group.hosts) await expect.poll(() => host.redis('MGET', 'kept', 'new')).toEqual(['yes', 'yes']);
  expect(await isStandby(group)).toBe(false);
});

for (const [event, age] of [
  ['the promotion', (state) => state],
  ['the first sync', (state) => ({ ...state, data: null })],
]) {
  move(`a state file from before ${event} does not send Redis back to the source`, async (lab, expect) => {
    const source = await lab.redis();
    await ask(source, 'SET', 'kept', 'yes');
    const group = await lab.group({ size: 1, store: await sharedStore('consul'), env: standbyOf(source) });
    const primary = await following(group.hosts, source);
    const file = agentPath(primary.dataDir, 'state');
    const stale = await waitFor('the state file', () => {
      const state = JSON.parse(readFileSync(file, 'utf8'));
      return state.record.state === 'serving' && state.data && age(state);
    });
    await succeed(group, 'promote');
    await primary.redis('SET', 'new', 'yes');

    await primary.signalAgent('SIGKILL');
    writeFileSync(file, JSON.stringify(stale));
    group.interruptStore();
    await primary.start();
    await waitFor('Redis to be parked', async () => (await primary.info('master_port')) === '0');
    await outlast(1);
    expect(await primary.info('master_port')).toBe('0');
    await group.heal();
    const { record } = await group.settled();
    expect(await primary.redis('MGET', 'kept', 'new')).toEqual(['yes', 'yes']);
    expect(record.history.filter(({ lossy }) => lossy)).toEqual([]);
  });
}

for (const scheme of ['redis', 'rediss']) {
  move(`a group with TLS follows a ${scheme}:// source, and replicates within itself over TLS`, async (lab, expect) => {
    const { certFile, keyFile, pem } = await makeCertificate(lab.dir, '127.0.0.1');
    const files = [`tls-cert-file ${certFile}`, `tls-key-file ${keyFile}`, `tls-ca-cert-file ${certFile}`];
    const source = scheme === 'rediss' ? await lab.redis(files, { tls: pem }) : await lab.redis();
    await ask(source, 'SET', 'kept', 'yes');
    const env = {
      ...standbyOf(source, { AUTOPILOT_STANDBY_OF: `${scheme}://127.0.0.1:${source.redisPort}` }),
      AUTOPILOT_STANDBY_ROUTES_TO_SOURCE: String(scheme === 'rediss'),
      AUTOPILOT_TLS_CERT_FILE: certFile,
      AUTOPILOT_TLS_KEY_FILE: keyFile,
      AUTOPILOT_TLS_CA_FILE: certFile,
    };
    const group = await lab.group({ size: 2, env, password: PASSWORD });
    const members = group.hosts.map(({ name, host, redisPort }) => ({
      name,
      host,
      redisPort,
      password: PASSWORD,
      tls: pem,
    }));
    const atRest = () =>
      waitFor('a primary and a voter', async () => {
        const status = JSON.parse(await succeed(group, 'status', '--json'));
        return status.members.length === 2 && status.members.every(({ ready }) => ready) && status;
      });
    await atRest();
    if (scheme === 'rediss') {
      expect(await ask({ ...(await group.startProxy()), tls: pem }, 'SET', 'routed', 'yes')).toBe('OK');
      expect(await ask(source, 'GET', 'routed')).toBe('yes');
    }
    await succeed(group, 'switchover');
    await atRest();
    await succeed(group, 'promote');
    const { primary } = await atRest();
    await ask(
      members.find(({ name }) => name === primary),
      'SET',
      'new',
      'yes',
    );
    for (const member of members) await expect.poll(() => ask(member, 'MGET', 'kept', 'new')).toEqual(['yes', 'yes']);
    await expect.poll(() => field(source, 'connected_slaves')).toBe('0');
    if (scheme === 'redis') return;

    // A Redis with no replicas has no reason to have `tls-replication` on.
    await succeed(group, 'demote', '--timeout', '30s');
    expect(await ask(source, 'SET', 'new', 'again', 'GET')).toBe('yes');
    expect(await ask(source, 'CONFIG', 'GET', 'tls-replication')).toEqual(['tls-replication', 'no']);
    for (const member of members) await expect.poll(() => ask(member, 'GET', 'new')).toBe('again');
  });
}
