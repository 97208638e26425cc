// The Secrets, the objects that a spec can turn off, and writes that are refused. The API server is real, and so is its
// admission plugin OwnerReferencesPermissionEnforcement. argo-cd.ts is a stand-in for Argo CD.
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { OWNED_KINDS } from '../../src/operator/cluster/objects.ts';
import { sharedStore } from '../support/shared.ts';
import { verdictOfArgoCd } from './argo-cd.ts';
import { conditionOf, openCluster } from './cluster.ts';
import { Stage } from './stage.ts';

// They mostly wait.
vi.setConfig({ maxConcurrency: 5 });

let store, cluster, operator;
beforeAll(async () => {
  store = await sharedStore('kubernetes');
  cluster = await openCluster(store, 'operator-extras');
  await cluster.install();
  operator = await cluster.launchOperator();
});
afterAll(() => operator?.kill());

async function applied(name, spec) {
  await cluster.declare(name, spec);
  return cluster.reported(name, 'WaitingForKubernetes');
}

const putSecret = (name, stringData, labels) =>
  cluster.apply({ apiVersion: 'v1', kind: 'Secret', metadata: { name, labels }, stringData });

async function textsOf(name) {
  const { data } = await cluster.get('Secret', name);
  return Object.fromEntries(Object.entries(data).map(([key, value]) => [key, Buffer.from(value, 'base64').toString()]));
}

describe.concurrent('with one operator', () => {
  test('the Secret for applications has the generated password, or none, and goes when it is turned off', async () => {
    const resource = await applied('bound', {});
    const { password } = await textsOf('bound');
    const host = 'bound-primary.operator-extras.svc';
    expect(await textsOf('bound-connection')).toMatchObject({
      host,
      password,
      uri: `redis://default:${password}@${host}:6379`,
    });
    expect((await cluster.get('Secret', 'bound-connection')).metadata.ownerReferences).toMatchObject([
      { name: 'bound' },
    ]);
    expect(conditionOf(resource, 'ConnectionSecret').status).toBe('True');
    await applied('bound', { connectionSecret: { enabled: false } });
    expect(await cluster.get('Secret', 'bound-connection')).toBeNull();

    await applied('open', { auth: { enabled: false } });
    expect(await cluster.get('Secret', 'open')).toBeNull();
    expect(await textsOf('open-connection')).not.toHaveProperty('password');
  });

  test("it follows the user's password once a member has taken that up, and tells nothing of it", async ({
    expect,
  }) => {
    const stage = await Stage.open(cluster, 'rotated', {
      replicas: 1,
      auth: { existingSecret: 'login', existingSecretKey: 'key' },
    });
    expect(conditionOf(stage.resource, 'ConnectionSecret')).toMatchObject({ status: 'False', reason: 'NoPassword' });
    expect(await cluster.get('Secret', 'rotated')).toBeNull();
    async function rotate(key, time) {
      await putSecret('login', { key });
      await cluster.patch('Pod', 'rotated-0', {
        metadata: { annotations: { 'redis-autopilot/password-changed': time } },
      });
      await expect.poll(async () => (await textsOf('rotated-connection')).password).toBe(key.trim());
      return (await cluster.get('Secret', 'rotated-connection')).metadata.annotations;
    }
    expect(await rotate('pässword\n', '2026-01-01T00:00:00Z')).toEqual(await rotate('hunter2', '2026-01-02T00:00:00Z'));
    expect(operator.log).not.toMatch(/pässword|hunter2/);
  });

  test("somebody else's Secret of that name is neither overwritten nor removed, and holds up nothing", async () => {
    const theirs = await putSecret('shadowed-connection', { url: 'theirs' });
    const resource = await applied('shadowed', {});
    expect(conditionOf(resource, 'ConnectionSecret')).toMatchObject({ status: 'False', reason: 'NameTaken' });
    await applied('shadowed', { connectionSecret: { enabled: false } });
    expect(await cluster.get('Secret', 'shadowed-connection')).toEqual(theirs);
  });

  test("what a spec turns off is removed, but not a user's copy, nor an account that a member still has", async () => {
    const metrics = { enabled: true, dashboard: { enabled: true } };
    const stage = await Stage.open(cluster, 'trimmed', { replicas: 1, metrics });
    const optional = [
      ['Service', 'trimmed-metrics'],
      ['ConfigMap', 'trimmed-dashboard'],
      ['Role', 'trimmed'],
      ['RoleBinding', 'trimmed'],
      ['ServiceAccount', 'trimmed'],
    ];
    const present = async () =>
      (await Promise.all(optional.map((each) => cluster.get(...each)))).flatMap((each) => each?.kind ?? []);
    expect(await present()).toHaveLength(optional.length);
    const { labels, ownerReferences } = (await cluster.get('ServiceAccount', 'trimmed')).metadata;
    await cluster.apply({
      apiVersion: 'v1',
      kind: 'ServiceAccount',
      metadata: { name: 'copied', labels, ownerReferences },
    });

    const spec = { metrics: null, rbac: { create: false }, serviceAccount: { create: false, name: 'own' } };
    await cluster.patch('RedisGroup', 'trimmed', { spec });
    await cluster.reported('trimmed', 'WaitingForKubernetes');
    expect(await present()).toEqual(['ServiceAccount']);
    await stage.playUntil('Ready');
    expect(await present()).toEqual([]);
    expect(await cluster.get('ServiceAccount', 'own')).toBeNull();
    expect(await cluster.get('ServiceAccount', 'copied')).not.toBeNull();
  });

  test('Argo CD prunes nothing of a group, also of an earlier release, and also once its objects are orphans', async () => {
    const labels = {
      'app.kubernetes.io/managed-by': 'redis-autopilot-operator',
      'app.kubernetes.io/instance': 'argo-old',
    };
    expect(verdictOfArgoCd([await putSecret('argo-old', { password: 'kept' }, labels)]).pruned).toEqual([
      'Secret/argo-old',
    ]);
    await Promise.all([
      Stage.open(cluster, 'argo-new', { replicas: 1, networkPolicy: { enabled: true } }),
      applied('argo-old', { proxy: { enabled: true }, deletionPolicy: 'Delete' }),
    ]);
    expect((await cluster.get('Secret', 'argo-old')).metadata.ownerReferences).toMatchObject([{ name: 'argo-old' }]);

    const kinds = [...OWNED_KINDS.filter((kind) => !/Monitor|Prometheus/.test(kind)), 'Secret', 'Lease', 'Event'];
    const lists = await Promise.all(
      kinds.map(async (kind) => (await cluster.list(kind)).map((each) => ({ ...each, kind }))),
    );
    const objects = lists.flat().filter(({ metadata }) => metadata.name.startsWith('argo-'));
    const orphans = objects.map((each) => ({ ...each, metadata: { ...each.metadata, ownerReferences: [] } }));
    expect(orphans.length).toBeGreaterThan(25);
    expect(verdictOfArgoCd(orphans)).toEqual({ pruned: [], deletedWithApplication: [], outOfSync: [] });
  });

  test('with the rights of earlier manifests, owners cannot be changed, and every later edit is still applied', async ({
    expect,
    onTestFinished,
  }) => {
    const limited = await openCluster(store, 'operator-limited');
    await limited.install();
    const role = 'redis-autopilot-operator';
    const { rules } = await limited.get('Role', role);
    const withheld = (rule) =>
      rule.resources[0] === 'leases' ? { ...rule, verbs: rule.verbs.filter((verb) => verb !== 'delete') } : rule;
    await limited.patch('Role', role, { rules: rules.map(withheld) });
    onTestFinished((await limited.launchOperator()).kill);

    const stage = await Stage.open(limited, 'denied', { replicas: 2 });
    await stage.change({ deletionPolicy: 'Delete' }, 'WriteFailed');
    expect(stage.ready.message).toContain("cannot set an ownerRef on a resource you can't delete");
    // The API server refuses the Service's annotation too.
    const service = { annotations: { 'not a key': '' } };
    await limited.patch('RedisGroup', 'denied', {
      spec: { service, redis: { config: 'hz 20', settings: { hz: 30 } } },
    });
    await expect
      .poll(async () => (await stage.beat().catch(String), stage.transcript), { interval: 80 })
      .toContain('stop denied-0');

    await limited.patch('Role', role, { rules });
    expect(await stage.change({ service: null })).toEqual(expect.arrayContaining(['set hz', 'switch to 1']));
    expect((await limited.get('Lease', 'denied')).metadata.ownerReferences).toMatchObject([{ name: 'denied' }]);
  });
});
