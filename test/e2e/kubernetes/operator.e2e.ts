// One group through its whole life, from a Helm release on. The operator runs in a pod with the rights of its manifests.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { chaosOn } from '../support/chaos.ts';
import { isReady, useNamespace } from '../support/cluster.ts';
import { IMAGES, ROOT, run, until } from '../support/shell.ts';

const space = useNamespace('cache');
const DEFINITION = 'crd/redisgroups.redis-autopilot.io';
const OPERATOR = 'deployment/redis-autopilot-operator';
const OPERATOR_PODS = 'app.kubernetes.io/component=operator';
const example = parse(readFileSync(join(ROOT, 'examples/kubernetes/redisgroup.yaml'), 'utf8'));

/** It fits on one small node, where any cluster's volumes can be shared. */
const SMALL = {
  resources: {},
  persistence: { size: '1Gi' },
  readinessProbe: { periodSeconds: 1 },
  // Pods that start can starve the others for seconds, which must not pass for a failure.
  settings: { failureTimeout: '5s' },
  affinity: {
    podAffinity: {
      requiredDuringSchedulingIgnoredDuringExecution: [
        {
          topologyKey: 'kubernetes.io/hostname',
          labelSelector: { matchExpressions: [{ key: 'redis-autopilot/group', operator: 'Exists' }] },
        },
      ],
    },
  },
};

let manifests;

const declare = (name, spec) => space.apply(JSON.stringify({ ...example, metadata: { name }, spec }));
const edit = (spec) => space.kubectl('patch', 'redisgroup/cache', '--type=merge', '-p', JSON.stringify({ spec }));
const wait = (condition, object) => space.kubectl('wait', `--for=condition=${condition}`, object, '--timeout=200s');
const editAndWait = (spec) => edit(spec).then(() => wait('Ready', 'redisgroup/cache'));
const podIds = async () => (await space.members()).map(({ metadata }) => metadata.uid);
const names = async (kind) => (await space.get(kind)).items.map(({ metadata }) => metadata.name);

async function install() {
  await space.apply(manifests);
  // kubectl fails on a definition that has no conditions yet.
  await until('the definition', () => wait('Established', DEFINITION));
}

async function redis(group, host, ...command) {
  const cli = ['env', `REDISCLI_AUTH=${await space.password(group)}`, 'redis-cli', '-e', '-h', host];
  return space.kubectl('exec', 'client', '--', ...cli, ...command);
}

async function stall() {
  await wait('Stalled', 'redisgroup/cache');
  return (await space.get('redisgroups', 'cache')).status.conditions.find(({ type }) => type === 'Stalled');
}

async function planned(name, action, { size = 3, switchovers }) {
  const { changes, ...verdict } = await space.step(name, action, size);
  expect(verdict).toMatchObject({ lost: 0, overlaps: 0 });
  expect(changes).toMatchObject(Array(switchovers).fill({ cause: 'switchover', lossy: false }));
}

test('a RedisGroup leaves the Helm release of its name alone', async () => {
  // This file deletes the definition, and with it every RedisGroup of the cluster.
  const isDefined = await run('kubectl', ['get', DEFINITION, '--ignore-not-found']);
  const others = isDefined && (await run('kubectl', ['get', 'redisgroups', '-A', '--no-headers']));
  expect(others.split('\n').filter((line) => line && !line.startsWith('autopilot-e2e-'))).toEqual([]);

  await space.startClientPod();
  const command = ['redis-autopilot', 'operator', 'manifests', '--image', IMAGES.autopilot];
  manifests = await space.kubectl('exec', 'client', '--', ...command);
  await install();
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } };
  await space.apply(
    JSON.stringify({ apiVersion: 'v1', kind: 'PersistentVolumeClaim', metadata: { name: 'backups' }, spec }),
  );
  const shared = { backup: { existingClaim: 'backups' }, networkPolicy: { enabled: true } };
  const { settings, affinity } = SMALL;
  await space.deploy({ ...shared, settings, affinity, redis: { image: IMAGES.oldRedis }, proxy: { enabled: true } });
  await declare('cache', {
    ...example.spec,
    ...SMALL,
    ...shared,
    redis: { image: IMAGES.redis, settings: { ...example.spec.redis.settings, 'tcp-backlog': 400 }, resources: {} },
    proxy: { enabled: true, resources: {} },
  });
  await space.settled();
  await space.startClient();
  expect(await stall()).toMatchObject({ reason: 'NameTaken', message: expect.stringContaining('take-over=cache') });
});

test('a takeover, with an upgrade from Redis 7.2 to 8, outlives a kill of the operator and helm uninstall', async () => {
  const identity = async () => ({
    addresses: (await space.get('services')).items.map(({ metadata, spec }) => [metadata.name, spec.clusterIP]),
    volumes: (await space.get('persistentvolumeclaims')).items.map(({ spec }) => spec.volumeName),
    password: await space.password(),
    groupId: (await space.record()).groupId,
  });
  const [before, pods, oldPrimary] = [await identity(), await podIds(), await space.primary()];
  const replaced = async () => (await podIds()).filter((id) => !pods.includes(id));
  const takeOver = async () => {
    await space.kubectl('annotate', 'redisgroup/cache', 'redis-autopilot/take-over=cache');
    await until('the first restart', async () => (await replaced()).length > 0);
    await space.kubectl('scale', OPERATOR, '--replicas=0');
    await space.kubectl('delete', 'pods', '-l', OPERATOR_PODS, '--force', '--grace-period=0');
    await until('that member', async () => (await space.members()).filter(isReady).length === 3);
    expect(pods).toContain((await space.get('pods', oldPrimary)).metadata.uid);
    await space.kubectl('scale', OPERATOR, '--replicas=1');
    await wait('Ready', 'redisgroup/cache');
    await space.helm('uninstall', 'cache');
  };
  await planned('takeover', takeOver, { switchovers: 1 });

  expect(await identity()).toEqual(before);
  expect(await replaced()).toHaveLength(3);
  const config = await redis('cache', 'cache-primary', 'CONFIG', 'GET', 'tcp-backlog', 'maxmemory');
  expect(config.split('\n')).toEqual(expect.arrayContaining(['400', `${200 << 20}`]));
  expect(await until('the proxy', () => redis('cache', 'cache-proxy', 'SET', 'through', 'proxy'))).toBe('OK');
  const { uri } = (await space.get('secrets', 'cache-connection')).data;
  expect(
    await space.kubectl('exec', 'client', '--', 'redis-cli', '--no-auth-warning', '-u', atob(uri), 'GET', 'through'),
  ).toBe('proxy');
  const lastRestart = new RegExp(`TookOver.*SwitchingOver.*Restarting ${oldPrimary}`, 's');
  expect(await space.kubectl('describe', 'redisgroup/cache')).toMatch(lastRestart);
});

test('kubectl scale from 3 to 5 restarts nobody, and back to 3 hands over first, under two copies', async () => {
  const scale = (size) => async () => {
    await space.kubectl('scale', 'redisgroup/cache', `--replicas=${size}`);
    await wait('Ready', 'redisgroup/cache');
  };
  const before = await podIds();
  await space.kubectl('scale', OPERATOR, '--replicas=2');
  await planned('scale to 5', scale(5), { size: 5, switchovers: 0 });
  await space.kubectl('rollout', 'status', OPERATOR);
  await planned('prefer cache-4', () => editAndWait({ preferredPrimary: 'cache-4' }), { size: 5, switchovers: 1 });
  await edit({ preferredPrimary: null });
  await planned('scale to 3', scale(3), { switchovers: 1 });
  expect(await podIds()).toEqual(before);
});

test('kubectl get shows the primary, the ready members, the version and the last backup', async () => {
  await until('a backup', async () => (await space.get('redisgroups', 'cache')).status.lastBackupTime);
  expect(await space.kubectl('get', 'redisgroups')).toMatch(
    /^cache +cache-0 +3 +3 +Redis 8\.[\d.]+ +\w+ +Ready +\w+$/m,
  );
  const replica = { role: 'replica', ready: true, lagSeconds: expect.any(Number) };
  const members = async () => (await space.get('redisgroups', 'cache')).status.members;
  await until('the lags', async () => (await members()).slice(1).every((member) => 'lagSeconds' in member));
  expect(await members()).toMatchObject([{ name: 'cache-0', role: 'primary' }, replica, replica]);
});

test('live settings of Redis and of the agent restart nothing', async () => {
  const before = await podIds();
  const spec = { redis: { settings: { maxmemory: '100mb' } }, settings: { maxLag: '7s' } };
  await planned('live settings', () => editAndWait(spec), { switchovers: 0 });
  for (const member of ['cache-0', 'cache-2']) {
    const value = () => redis('cache', `${member}.cache-members`, 'CONFIG', 'GET', 'maxmemory');
    await until(`the setting on ${member}`, async () => (await value()) === `maxmemory\n${100 << 20}`);
  }
  // A change to a pod has the kubelet update its files now, and not within a minute.
  await space.kubectl('annotate', 'pod/cache-1', 'nudged=yes');
  await until('a reload', async () => /Reloaded the settings: .*maxLag/.test(await space.kubectl('logs', 'cache-1')));
  expect(await podIds()).toEqual(before);
});

test('a rollout halts at a member that does not start, and ends when the spec is put back', async () => {
  const before = await podIds();
  const mistake = async () => {
    await edit({ redis: { config: 'no-such-directive yes' } });
    expect(await stall()).toMatchObject({ reason: 'RolloutHalted', message: expect.stringContaining('cache-2 keeps') });
    await space.client.progress();
    await editAndWait({ redis: { config: null } });
  };
  await planned('halted rollout', mistake, { switchovers: 0 });
  expect((await podIds()).slice(0, 2)).toEqual(before.slice(0, 2));
});

test('the way back to 7.2 is refused', async () => {
  const before = await podIds();
  await edit({ redis: { image: IMAGES.oldRedis } });
  expect(await stall()).toMatchObject({ reason: 'DowngradeRefused' });
  await editAndWait({ redis: { image: IMAGES.redis } });
  expect(await podIds()).toEqual(before);
});

test('the chaos monkey works on the group', async () => {
  const monkey = async () => {
    const { child, output } = (await chaosOn(space))(['--rounds', '1']);
    expect(await child.exited, output.stderr).toBe(0);
    await until('the report', () => output.stdout.includes('Every promise was kept through 1 round'), 10_000);
  };
  expect(await space.step('chaos', monkey)).toMatchObject({ lostConfirmed: 0, overlaps: 0 });
});

test('with the operator uninstalled the group fails over, and a new installation takes it over', async () => {
  const { spec } = await space.get('redisgroups', 'cache');
  await run('kubectl', ['-n', space.name, 'delete', '-f', '-'], { input: manifests });
  await space.kubectl('wait', '--for=delete', 'pods', '-l', OPERATOR_PODS, '--timeout=60s');
  const kill = (primary) => space.kubectl('delete', 'pod', primary, '--force', '--grace-period=0');
  const outcome = await space.step('failover with no operator', kill);
  expect(outcome).toMatchObject({ lostConfirmed: 0, overlaps: 0 });
  expect(outcome.changes).not.toEqual([]);
  expect(outcome.changes.filter(({ lossy }) => lossy)).toEqual([]);
  expect(await redis('cache', 'cache-proxy', 'GETSET', 'through', 'again')).toBe('proxy');

  const before = await podIds();
  await install();
  await declare('cache', spec);
  await wait('Ready', 'redisgroup/cache');
  expect(await podIds()).toEqual(before);
});

test('a backup is restored into a new group', async () => {
  const written = (await redis('cache', 'cache-primary', 'SMEMBERS', 'writes')).split('\n');
  await space.kubectl('exec', 'cache-0', '--', 'redis-autopilot', 'backup', 'now');
  await declare('copy', {
    ...SMALL,
    replicas: 2,
    redis: { image: IMAGES.redis, resources: {} },
    restore: { existingClaim: 'backups', group: 'cache' },
    deletionPolicy: 'Delete',
  });
  await wait('Ready', 'redisgroup/copy');
  const restored = new Set(
    (await until('the copy', () => redis('copy', 'copy-primary', 'SMEMBERS', 'writes'))).split('\n'),
  );
  expect(written.length).toBeGreaterThan(1000);
  expect(written.filter((id) => !restored.has(id))).toEqual([]);
});

test('a deleted group leaves its volumes, password and record, unless its spec says Delete', async () => {
  await space.kubectl('delete', 'redisgroups', 'cache', 'copy');
  const left = async () =>
    (await Promise.all(['pods', 'persistentvolumeclaims', 'secrets', 'leases'].map(names))).flat();
  await until('the collector', async () => !(await left()).some((name) => /copy|^cache-(\d|proxy)/.test(name)));
  expect(await names('statefulsets')).toEqual([]);
  expect(await names('persistentvolumeclaims')).toEqual(['backups', ...[0, 1, 2, 3, 4].map((n) => `data-cache-${n}`)]);
  expect([await names('secrets'), await names('leases')]).toEqual([['cache'], ['cache']]);
  await run('kubectl', ['-n', space.name, 'delete', '--wait=false', '-f', '-'], { input: manifests });
});
