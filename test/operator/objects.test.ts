// The operator's objects on a real API server. Nothing runs there, so no group gets further than its StatefulSet.
import { setTimeout as sleep } from 'node:timers/promises';
import { beforeAll, expect, test } from 'vitest';
import { founded } from '../../src/core/model/transitions.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { loadSettings } from '../../src/config/load.ts';
import { leaseOf } from '../../src/adapters/store/kubernetes/lease.ts';
import { render } from '../chart/render.ts';
import { scratchFile } from '../support/scratch.ts';
import { sharedStore } from '../support/shared.ts';
import { conditionOf, openCluster } from './cluster.ts';

let cluster;
beforeAll(async () => {
  cluster = await openCluster(await sharedStore('kubernetes'), 'operator-objects');
  await cluster.install();
});

async function applied(name, spec) {
  await cluster.declare(name, spec);
  return cluster.reported(name, 'WaitingForKubernetes');
}

const templateOf = async (name) => (await cluster.get('StatefulSet', name)).spec.template;
const ownersOf = async (kind, name) =>
  ((await cluster.get(kind, name)).metadata.ownerReferences ?? []).map((owner) => owner.kind);

async function addClaim(name, group, phase) {
  const metadata = { name, labels: { 'redis-autopilot/group': group } };
  const spec = { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '8Gi' } } };
  await cluster.call('POST', cluster.pathOf('PersistentVolumeClaim'), { body: { metadata, spec } });
  await cluster.patch('PersistentVolumeClaim', `${name}/status`, { status: { phase } });
}

function addRecord(name) {
  const record = founded('id', { name: `${name}-0`, host: 'a', redisPort: 1, httpPort: 2, sentinelPort: 0 }, 2000);
  return cluster.apply(leaseOf(record, { name, labels: { 'app.kubernetes.io/managed-by': 'redis-autopilot' } }));
}

test('objects are applied and owned, follow the spec, and are repaired', async () => {
  const operator = await cluster.startOperator('--image', 'agent:1');
  const resource = await applied('cache', { networkPolicy: { enabled: true }, resources: { limits: { cpu: '0.5' } } });
  expect(resource.metadata.finalizers).toEqual(['orphan']);
  const { metadata, spec } = await cluster.get('StatefulSet', 'cache');
  expect(metadata.ownerReferences).toMatchObject([{ uid: resource.metadata.uid, controller: true }]);
  expect(metadata.managedFields).toMatchObject([{ manager: 'redis-autopilot-operator', operation: 'Apply' }]);
  const { password } = (await cluster.get('Secret', 'cache')).data;

  await cluster.patch('ConfigMap', 'cache', {
    data: { 'redis.conf': 'port 1' },
    metadata: { labels: { theirs: 'yes' } },
  });
  await cluster.patch('Service', 'cache-replicas', { spec: { selector: { more: 'labels' } } });
  await cluster.patch('Service', 'cache-sentinel', { metadata: { labels: null } });
  await cluster.patch('Role', 'cache', { rules: [] });
  await cluster.patch('StatefulSet', 'cache/scale', { spec: { replicas: 1 } });
  await cluster.remove('PodDisruptionBudget', 'cache');
  await expect
    .poll(() => cluster.get('ConfigMap', 'cache'))
    .toMatchObject({
      data: { 'redis.conf': 'appendonly yes\n\n' },
      metadata: { labels: { theirs: 'yes' } },
    });
  await expect.poll(async () => (await cluster.get('Service', 'cache-replicas')).spec.selector.more).toBeUndefined();
  await waitFor('the labels', async () => (await cluster.get('Service', 'cache-sentinel')).metadata.labels);
  await waitFor('the rules', async () => (await cluster.get('Role', 'cache')).rules?.length);
  await waitFor('the budget', () => cluster.get('PodDisruptionBudget', 'cache'));
  await expect.poll(async () => (await cluster.get('StatefulSet', 'cache')).spec).toEqual(spec);

  const body = [{ op: 'remove', path: '/spec/template/spec/containers/1/env/2' }];
  await cluster.call('PATCH', cluster.pathOf('StatefulSet', 'cache'), {
    body,
    contentType: 'application/json-patch+json',
  });
  await expect.poll(() => templateOf('cache')).toEqual(spec.template);
  expect((await cluster.events('cache')).map(({ reason }) => reason)).toEqual(
    expect.arrayContaining(['Creating', 'Repaired']),
  );

  // Another operator's image is for new groups only.
  await operator.kill();
  const next = await cluster.startOperator('--image', 'agent:2');
  await cluster.patch('RedisGroup', 'cache/scale', { spec: { replicas: 5 } });
  await cluster.patch('RedisGroup', 'cache', { spec: { networkPolicy: null } });
  await cluster.reported('cache', 'WaitingForKubernetes');
  expect((await cluster.get('StatefulSet', 'cache')).spec).toEqual({ ...spec, replicas: 5 });
  expect(await cluster.get('NetworkPolicy', 'cache')).toBeNull();
  expect((await cluster.get('RedisGroup', 'cache/scale')).status.selector).toBe('redis-autopilot/group=cache');
  expect((await cluster.get('Secret', 'cache')).data.password).toBe(password);
  expect(operator.log + next.log).not.toMatch(new RegExp(`"warn"|${atob(password)}`));
});

test("only what needs a restart changes the pods' template, and users' text arrives as it was written", async () => {
  await cluster.startOperator();
  await applied('tuned', {});
  const before = await templateOf('tuned');
  await applied('tuned', {
    settings: { failureTimeout: '1s' },
    redis: { settings: { maxmemory: '1gb' } },
    restore: { url: 's3://bucket', group: 'old' },
  });
  expect(await templateOf('tuned')).toEqual(before);
  await applied('tuned', { redis: { settings: { 'io-threads': 2 } } });
  expect(await templateOf('tuned')).not.toEqual(before);
  expect((await cluster.get('ConfigMap', 'tuned')).data['redis.conf']).toContain('\nio-threads 2\n');

  const text = ` it's "odd": {{ x }} #\n---\n$(HOME) $$ \${X} é 🙂 \u0085 \u007f \u2028 \\`;
  await cluster.patch('RedisGroup', 'tuned', {
    spec: {
      hooks: { onChange: text, preStop: 'null', health: { command: [text], failures: 2 } },
      podAnnotations: { note: text },
      redis: { config: text },
    },
  });
  await cluster.reported('tuned', 'WaitingForKubernetes');
  const { data } = await cluster.get('ConfigMap', 'tuned');
  const config = scratchFile('autopilot.yaml', data['autopilot.yaml']);
  // The members that have yet to restart reload this file, and must find no new hook in it.
  expect(loadSettings({ config }, {}).hooks).toEqual({});
  const asKubelet = (value) => value.replace(/\$\$|\$\(\w+\)/g, (match) => (match === '$$' ? '$' : 'filled in'));
  const variables = (await templateOf('tuned')).spec.containers[1].env.filter(({ name }) => name.includes('HOOK'));
  const env = Object.fromEntries(variables.map(({ name, value }) => [name, asKubelet(value)]));
  expect(loadSettings({ config }, env).hooks).toMatchObject({
    onChange: { command: text },
    preStop: { command: 'null' },
    health: { command: [text], failures: 2 },
  });
  expect(data['redis.conf']).toContain(text);
  expect((await templateOf('tuned')).metadata.annotations.note).toBe(text);
});

test('bad resources say why, take nothing over, and hold up no other', async () => {
  const operator = await cluster.startOperator();
  await cluster.apply({ apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'taken' }, data: { mine: 'yes' } });
  await cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name: 'keyless' }, data: { other: '' } });
  await cluster.apply({ apiVersion: 'coordination.k8s.io/v1', kind: 'Lease', metadata: { name: 'leased' } });
  const cases = [
    ['taken', {}, 'NameTaken', 'Something else made the ConfigMap taken'],
    ['keyless', {}, 'InvalidSpec', 'no key "password"'],
    ['leased', {}, 'RecordUnreadable', 'Something else made the Lease'],
    ['hasty', { settings: { failureTimeout: '10ms' } }, 'InvalidSpec', 'The spec gives failureTimeout'],
    ['slow', { settings: { failureTimeout: '1m' } }, 'InvalidSpec', 'is shorter than failureTimeout (1m)'],
    ['hooked', { hooks: { health: { comand: 'true' } } }, 'InvalidSpec', 'not "comand"'],
    ['quoted', { auth: { users: { app: { rules: '>secret' } } } }, 'InvalidSpec', 'auth.users does not fit'],
    ['threads', { redis: { settings: { 'io-threads': 500 } } }, 'InvalidSpec', 'from 1 to 128'],
    ['never', { backup: { url: 's3://b', schedule: '61 * * * *' } }, 'InvalidSpec', 'backup.schedule does not fit'],
    ['tolerant', { tolerations: [{ operator: 'Maybe' }] }, 'WriteFailed', 'Cannot apply the StatefulSet tolerant'],
  ];
  for (const [name, spec] of cases) await cluster.declare(name, spec);
  await applied('good', {});
  for (const [name, , reason, message] of cases) {
    const stalled = conditionOf(await cluster.reported(name, reason), 'Stalled');
    expect(stalled).toMatchObject({ status: 'True', message: expect.stringContaining(message) });
    expect(await cluster.get('StatefulSet', name)).toBeNull();
    await expect.poll(() => cluster.events(name)).toMatchObject([{ type: 'Warning', reason }]);
  }
  expect((await cluster.get('ConfigMap', 'taken')).data).toEqual({ mine: 'yes' });
  expect(await cluster.get('ServiceAccount', 'taken')).toBeNull();
  expect(operator.writes().filter(({ status }) => status === 403)).toEqual([]);

  await applied('tolerant', {});
  expect(await cluster.get('StatefulSet', 'tolerant')).not.toBeNull();
});

test('a Service that is refused is reported, and holds up no other object', async () => {
  await cluster.startOperator();
  const labels = {
    'app.kubernetes.io/managed-by': 'redis-autopilot-operator',
    'app.kubernetes.io/instance': 'unserved',
  };
  // It gets an address, and so can never become headless.
  const metadata = { name: 'unserved-members', labels };
  await cluster.apply({
    apiVersion: 'v1',
    kind: 'Service',
    metadata,
    spec: { ports: [{ name: 'redis', port: 6379 }] },
  });
  await cluster.declare('unserved', {});
  const { message } = conditionOf(await cluster.reported('unserved', 'WriteFailed'), 'Stalled');
  expect(message).toContain('Cannot apply the Service unserved-members');
  expect(await cluster.get('StatefulSet', 'unserved')).not.toBeNull();
  await cluster.remove('Service', 'unserved-members');
  await cluster.reported('unserved', 'WaitingForKubernetes');
});

test('volumes and the password belong to the resource only while its spec says Delete', async () => {
  await cluster.startOperator();
  await applied('kept', {});
  await addClaim('data-kept-0', 'kept', 'Pending');
  await addClaim('backups-of-kept', 'kept', 'Pending');
  const owners = () =>
    Promise.all([
      ownersOf('PersistentVolumeClaim', 'data-kept-0'),
      ownersOf('Secret', 'kept'),
      ownersOf('PersistentVolumeClaim', 'backups-of-kept'),
    ]);
  expect(await owners()).toEqual([[], [], []]);
  await applied('kept', { deletionPolicy: 'Delete' });
  expect(await owners()).toEqual([['RedisGroup'], ['RedisGroup'], []]);
  await cluster.declare('kept', { deletionPolicy: 'Retain', paused: true });
  await cluster.reported('kept', 'Paused');
  expect(await owners()).toEqual([[], [], []]);

  await applied('kept', { deletionPolicy: 'Delete' });
  await addRecord('kept');
  await cluster.patch('Lease', 'kept', { metadata: { annotations: { 'redis-autopilot/record': 'damaged' } } });
  await cluster.declare('kept', { deletionPolicy: 'Retain' });
  await cluster.reported('kept', 'RecordUnreadable');
  expect(await owners()).toEqual([[], [], []]);
  await cluster.remove('Lease', 'kept');

  // With no collector here, its objects are left as orphans would be. A namesake takes them over.
  const { password } = (await cluster.get('Secret', 'kept')).data;
  await cluster.remove('RedisGroup', 'kept');
  const { metadata } = await applied('kept', {});
  expect((await cluster.get('StatefulSet', 'kept')).metadata.ownerReferences).toMatchObject([{ uid: metadata.uid }]);
  expect((await cluster.get('Secret', 'kept')).data.password).toBe(password);

  // A Helm release's volumes and record are not a namesake's to delete or to pause.
  const released = render({}, 'released').find('StatefulSet');
  await cluster.apply({ ...released, metadata: { ...released.metadata, namespace: undefined } });
  await addClaim('data-released-0', 'released', 'Bound');
  const lease = await addRecord('released');
  for (const paused of [false, true]) {
    await cluster.declare('released', { deletionPolicy: 'Delete', paused });
    await cluster.reported('released', 'NameTaken');
    expect(await ownersOf('PersistentVolumeClaim', 'data-released-0')).toEqual([]);
    expect(await cluster.get('Lease', 'released')).toEqual(lease);
  }
});

test("a group that is declared while its namesake's members stop can check its image", async () => {
  await cluster.startOperator();
  const metadata = {
    name: 'again-0',
    labels: { 'app.kubernetes.io/managed-by': 'redis-autopilot-operator', 'app.kubernetes.io/instance': 'again' },
    annotations: { 'redis-autopilot/server': 'Redis 8.8.0' },
  };
  await cluster.apply({ apiVersion: 'v1', kind: 'Pod', metadata, spec: { containers: [{ name: 'a', image: 'a' }] } });
  await cluster.declare('again', {});
  await cluster.reported('again', 'CheckingImage');
  // Unlike a cluster, this API server admits a pod that has no account.
  const [, check] = await cluster.list('Pod', '?labelSelector=app.kubernetes.io/instance=again');
  expect(await cluster.get('ServiceAccount', check.spec.serviceAccountName)).not.toBeNull();
  expect(await cluster.get('StatefulSet', 'again')).toBeNull();
});

test('volumes grow if their class allows it, and never shrink', async () => {
  await cluster.startOperator();
  await applied('growing', {});
  await addClaim('data-growing-0', 'growing', 'Bound');
  await cluster.declare('growing', { replicas: 4, persistence: { size: '9Gi' } });
  expect(conditionOf(await cluster.reported('growing', 'WriteFailed'), 'Stalled').message).toMatch(
    /data-growing-0.*resize/,
  );
  expect((await cluster.get('StatefulSet', 'growing')).spec.replicas).toBe(4);

  const storageClass = { metadata: { name: 'growing' }, provisioner: 'example.com/none', allowVolumeExpansion: true };
  await cluster.call('POST', '/apis/storage.k8s.io/v1/storageclasses', { body: storageClass });
  await cluster.patch('PersistentVolumeClaim', 'data-growing-0', { spec: { storageClassName: 'growing' } });
  await cluster.reported('growing', 'WaitingForKubernetes');
  expect((await cluster.get('PersistentVolumeClaim', 'data-growing-0')).spec.resources.requests.storage).toBe('9Gi');

  await cluster.declare('growing', { persistence: { size: '8G' } });
  expect(conditionOf(await cluster.reported('growing', 'InvalidSpec'), 'Ready').message).toContain('cannot shrink');
});

test('two copies agree, and one whose watches are behind undoes nothing', async () => {
  const copies = [await cluster.startOperator(), await cluster.startOperator()];
  await applied('shared', {});
  const [, stale] = copies;
  for (const watch of stale.watches) if (watch.req.path.includes('/redisgroups')) watch.pause();

  await applied('shared', { replicas: 4, redis: { config: 'hz 20' } });
  const versions = () =>
    Promise.all(
      ['StatefulSet', 'ConfigMap', 'RedisGroup'].map(
        async (kind) => (await cluster.get(kind, 'shared')).metadata.resourceVersion,
      ),
    );
  const before = await versions();
  // It sees objects that its spec does not call for, and looks at the resource before it acts.
  const looks = () =>
    stale.requests.filter(({ method, url }) => method === 'GET' && url.includes('/redisgroups/shared')).length;
  const earlier = looks();
  await waitFor('two passes of the stale copy', async () => {
    await cluster.patch('Role', 'shared', { metadata: { annotations: { nudge: String(Date.now()) } } });
    return looks() >= earlier + 2;
  });
  expect(await versions()).toEqual(before);
  expect((await cluster.get('StatefulSet', 'shared')).metadata.generation).toBe(2);
  expect((await cluster.events('shared')).map(({ reason }) => reason).sort()).toEqual(['Creating', 'ScalingUp']);
});

test('a group that a newer release keeps is left alone until its spec changes', async () => {
  await cluster.declare('newer', {});
  await cluster.patch('RedisGroup', 'newer/status', { status: { observedGeneration: 1, operatorVersion: '100.0.0' } });
  const operator = await cluster.startOperator();
  await applied('older', {});
  await sleep(200);
  expect(operator.requests.filter(({ url }) => url.includes('newer'))).toEqual([]);
  await applied('newer', { replicas: 1 });
});
