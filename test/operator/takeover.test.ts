// Real releases of Helm 3 and Helm 4 on a real API server. stage.ts stands in for the controllers and the agents.
import { execFile } from 'node:child_process';
import { cpSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { sharedSettingsOf, withValue } from '../../src/adapters/formats/group-settings.ts';
import { objectsOf, ROOT } from '../chart/render.ts';
import { hasHistory, RELEASE } from '../release/released.ts';
import { helmIn } from '../support/commands.ts';
import { sharedStore } from '../support/shared.ts';
import { verdictOfArgoCd } from './argo-cd.ts';
import { conditionOf, openCluster } from './cluster.ts';
import { Stage } from './stage.ts';

// They mostly wait.
vi.setConfig({ maxConcurrency: 4 });

const NAMESPACE = 'operator-takeover';
const CHART = join(ROOT, 'charts/redis-autopilot');
const KINDS = ['StatefulSet', 'Service', 'ConfigMap', 'Secret', 'ServiceAccount', 'Role', 'RoleBinding'];
const redis = { image: 'redis:8.8.0' };
const WHOLE_ROLLOUT = ['stop 1', '1 in sync', 'switch to 1', 'stop 0', '0 in sync'];
const run = promisify(execFile);

let cluster, operator, dir, helm3, helm4;
beforeAll(async () => {
  const store = await sharedStore('kubernetes');
  cluster = await openCluster(store, NAMESPACE);
  await cluster.install();
  dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
  const env = { ...(await store.adminEnv()), HOME: dir };
  [helm3, helm4] = [await helmIn(NAMESPACE, env, '3'), await helmIn(NAMESPACE, env, '4')];
  operator = await cluster.launchOperator();
});
afterAll(async () => {
  await operator?.kill();
  rmSync(dir, { recursive: true, force: true });
});

const ask = (name, value) =>
  cluster.patch('RedisGroup', name, { metadata: { annotations: { 'redis-autopilot/take-over': value } } });

const refusalOf = async (name) => conditionOf(await cluster.reported(name, 'TakeoverRefused'), 'Stalled').message;

/** One field of each object whose name has this word, by kind and name. */
async function inventory(word, fieldOf, kinds = KINDS) {
  const found = await Promise.all(kinds.map(async (kind) => (await cluster.list(kind)).map((each) => [kind, each])));
  const own = found.flat().filter(([, { metadata }]) => metadata.name.includes(word));
  return Object.fromEntries(own.map(([kind, each]) => [`${kind}/${each.metadata.name}`, fieldOf(each)]));
}

/** What clients depend on, and what would be lost with an object. */
async function identitiesOf(name, kinds = KINDS) {
  const all = await inventory(
    name,
    ({ metadata, spec, data }) => [metadata.uid, spec?.clusterIP, data?.password],
    kinds,
  );
  return Object.fromEntries(Object.entries(all).filter(([key]) => !key.includes('sh.helm.release')));
}

async function running(name) {
  const stage = new Stage(cluster, name);
  await stage.playAlone();
  return stage;
}

/** Compares its pods with those of a new group, so that nothing of the chart's is left in them. */
async function expectAsIfNew(name, spec) {
  const twin = name.replace(/^./, 'z');
  await cluster.declare(twin, spec);
  await cluster.reported(twin, 'WaitingForKubernetes');
  const [taken, made] = [await cluster.get('StatefulSet', name), await cluster.get('StatefulSet', twin)];
  const sorted = ({ template }) => {
    const text = JSON.stringify(template, (key, value) =>
      key === 'env' ? value.toSorted((a, b) => a.name.localeCompare(b.name)) : value,
    );
    return JSON.parse(text.replaceAll(twin, name));
  };
  expect(sorted(taken.spec)).toEqual(sorted(made.spec));
  expect(taken.spec.updateStrategy).toEqual({ type: 'OnDelete' });
  expect(JSON.stringify(taken.metadata)).not.toMatch(/helm/i);
}

describe.concurrent('a takeover', () => {
  test.runIf(hasHistory)('of the released chart under Helm 3 keeps every object, and outlives helm', async () => {
    await run('git', ['archive', '--output', join(dir, 'released.tar'), RELEASE, 'charts'], { cwd: ROOT });
    await run('tar', ['-xf', 'released.tar'], { cwd: dir });
    const chart = join(dir, 'charts/redis-autopilot');
    const values = { redis, replicas: 2, networkPolicy: { enabled: true } };
    await helm3(['install', 'elder', chart], values);
    await cluster.remove('Service', 'elder-sentinel');
    const stage = await running('elder');
    const [before, { groupId }] = [await identitiesOf('elder'), await stage.record()];

    await cluster.declare('elder', values);
    expect(await stage.playUntil('NameTaken')).toEqual([]);
    expect(stage.ready.message).toContain(
      'kubectl annotate --overwrite redisgroup elder redis-autopilot/take-over=elder',
    );
    expect(stage.resource.status.members).toBeUndefined();

    // While no pod has been replaced, the old ones keep what they need, and the policy admits both kinds.
    await ask('elder', 'elder');
    await cluster.reported('elder', 'CheckingImage');
    await stage.beat();
    await cluster.reported('elder', 'WaitingForKubernetes');
    expect((await cluster.get('ConfigMap', 'elder')).data['bootstrap-expect']).toBe('2');
    const [{ from: peers }] = (await cluster.get('NetworkPolicy', 'elder')).spec.ingress;
    const [oldPod, set] = [await cluster.get('Pod', 'elder-0'), await cluster.get('StatefulSet', 'elder')];
    for (const { labels } of [oldPod.metadata, set.spec.template.metadata]) {
      const admits = ({ podSelector }) =>
        Object.entries(podSelector.matchLabels).every(([key, value]) => labels[key] === value);
      expect(peers.some(admits)).toBe(true);
    }

    expect(await stage.playUntil('Ready')).toEqual(WHOLE_ROLLOUT);
    expect((await cluster.get('ConfigMap', 'elder')).data).not.toHaveProperty('bootstrap-expect');
    expect((await stage.record()).groupId).toBe(groupId);
    await expectAsIfNew('elder', values);

    await expect(helm3(['upgrade', 'elder', chart], values)).rejects.toThrow(
      'cannot be imported into the current release',
    );
    const after = await identitiesOf('elder');
    expect(after).toMatchObject(before);
    await helm3(['uninstall', 'elder']);
    expect(await identitiesOf('elder')).toEqual(after);
    const events = await cluster.events('elder');
    expect(events.filter(({ reason }) => /TookOver|Repaired|NewPassword/.test(reason))).toMatchObject([
      { reason: 'TookOver' },
    ]);
  });

  test('of a subchart under Helm 4, with a proxy and a pruned history, leaves the rest to the release', async () => {
    const parent = join(dir, 'shop');
    mkdirSync(join(parent, 'templates'), { recursive: true });
    cpSync(CHART, join(parent, 'charts/redis-autopilot'), { recursive: true });
    const dependencies = [{ name: 'redis-autopilot', version: '*', condition: 'redis-autopilot.enabled' }];
    writeFileSync(
      join(parent, 'Chart.yaml'),
      JSON.stringify({ apiVersion: 'v2', name: 'shop', version: '1.0.0', dependencies }),
    );
    const own = { apiVersion: 'v1', kind: 'ServiceAccount', metadata: { name: 'shop' } };
    writeFileSync(join(parent, 'templates/account.yaml'), JSON.stringify(own));
    const spec = { redis, replicas: 2, proxy: { enabled: true }, service: { type: 'NodePort' } };
    const values = { 'redis-autopilot': { ...spec, fullnameOverride: 'carts', serviceAccount: { name: 'of-helm' } } };
    for (let revision = 1; revision <= 3; revision++) {
      await helm4(['upgrade', '--install', 'shop', parent, '--history-max=2'], values);
    }
    const stage = await running('carts');
    const kinds = [...KINDS, 'Deployment', 'PodDisruptionBudget'];
    const before = await identitiesOf('carts', kinds);
    const { ports } = (await cluster.get('Service', 'carts-primary')).spec;
    const accounts = async () => (await cluster.get('RoleBinding', 'carts')).subjects.map(({ name }) => name);

    await cluster.declare('carts', { ...spec, serviceAccount: { name: 'shop' } });
    await ask('carts', 'shop');
    expect(await refusalOf('carts')).toContain("The ServiceAccount shop is a parent chart's");
    await ask('carts', 'shop.v500');
    await cluster.declare('carts', spec);
    expect(await refusalOf('carts')).toContain('shop.vREVISION, with the revision that `helm list` shows');
    await ask('carts', 'shop');
    await cluster.reported('carts', 'CheckingImage');
    await stage.beat();
    await cluster.reported('carts', 'WaitingForKubernetes');
    expect(await accounts()).toEqual(['carts', 'of-helm']);
    expect(await stage.playUntil('WaitingForProxy')).toEqual(WHOLE_ROLLOUT);
    expect(await accounts()).toEqual(['carts']);
    await expectAsIfNew('carts', spec);

    const versions = () => inventory('carts', ({ metadata }) => metadata.resourceVersion, kinds);
    const settled = await versions();
    await expect(helm4(['upgrade', 'shop', parent], values)).rejects.toThrow(
      'cannot be imported into the current release',
    );
    await helm4(['upgrade', 'shop', parent], { 'redis-autopilot': { enabled: false } });
    await helm4(['rollback', 'shop', '2']);
    expect(await cluster.get('ServiceAccount', 'shop')).not.toBeNull();
    await helm4(['uninstall', 'shop']);
    expect(await cluster.get('ServiceAccount', 'shop')).toBeNull();
    expect(await versions()).toEqual(settled);
    expect(await identitiesOf('carts', kinds)).toMatchObject(before);
    expect((await cluster.get('Service', 'carts-primary')).spec.ports).toEqual(ports);
  });

  test('is refused, with nothing changed, while the spec contradicts the release', async () => {
    const spec = {
      replicas: 1,
      redis: { ...redis, config: 'databases 32' },
      persistence: { storageClass: 'fast', size: '10Gi' },
      tls: { existingSecret: 'certificates', authClients: true },
      auth: { existingSecret: 'login', existingSecretKey: 'redis', users: { app: { rules: '~* +@all' } } },
      service: { type: 'NodePort', routing: 'label' },
      backup: { url: 's3://backups' },
      networkPolicy: { enabled: true },
      proxy: { enabled: true },
    };
    await helm4(['install', 'fussy', CHART], spec);
    const stage = await running('fussy');
    const redisSettings = withValue(sharedSettingsOf(await stage.record()), 'maxmemory', '1gb');
    await stage.write({ ...(await stage.record()), redisSettings });
    const versions = () => inventory('fussy', ({ metadata }) => metadata.resourceVersion, [...KINDS, 'Lease']);
    const before = await versions();
    await cluster.declare('fussy', {
      rbac: { create: false },
      serviceAccount: { create: false, name: 'fussy' },
      persistence: { storageClass: 'slow' },
    });
    await ask('fussy', 'another');
    await cluster.reported('fussy', 'NameTaken');
    await ask('fussy', ' fussy\n');
    expect((await refusalOf('fussy')).split(/(?<=\.) /)).toEqual([
      'The spec must agree with the release fussy.',
      'It has persistence.storageClass: fast.',
      'Its password is the key "redis" of the Secret login.',
      'It has tls.existingSecret: certificates.',
      'It has serviceAccount.create: true.',
      'It has service.routing: label.',
      'It has service.type: NodePort.',
      'It has auth.users.app.',
      'It has backup.',
      'It has tls.authClients: true.',
      'It has 32 databases.',
      'It has redis.settings.maxmemory: "1gb".',
      'It has proxy.enabled: true.',
      'It has networkPolicy.enabled: true.',
      'It has rbac.create: true.',
      'Nothing has been changed.',
    ]);

    // The definition lets neither persistence nor TLS change, so each needs a new RedisGroup.
    const agreed = { ...spec, redis: { ...spec.redis, settings: redisSettings.values } };
    async function declareAnew(given) {
      await cluster.remove('RedisGroup', 'fussy');
      await cluster.declare('fussy', given);
      await ask('fussy', 'fussy');
    }
    await declareAnew({ ...agreed, persistence: { enabled: false } });
    expect(await refusalOf('fussy')).toContain('It has persistence.enabled: true.');
    await declareAnew({ ...agreed, paused: true });
    expect(await refusalOf('fussy')).toContain('spec.paused is true');
    await cluster.declare('fussy', { ...agreed, persistence: { storageClass: 'fast' } });
    expect(await refusalOf('fussy')).toContain('Volumes cannot shrink');
    await stage.change({ persistence: spec.persistence, redis: { image: 'redis:7.2.11' } }, 'DowngradeRefused');
    expect(stage.ready.message).toContain('may not read the data of Redis 8.8.0');
    expect(await versions()).toEqual(before);
  });

  test('needs a StatefulSet of that name, which may have been applied from `helm template`, as by Argo CD', async () => {
    await cluster.apply({
      apiVersion: 'redis-autopilot.io/v1',
      kind: 'RedisGroup',
      metadata: { name: 'piped', annotations: { 'redis-autopilot/take-over': 'piped' } },
      spec: { redis, replicas: 1 },
    });
    expect(await refusalOf('piped')).toContain('There is no StatefulSet piped to take over.');
    expect(await identitiesOf('piped')).toEqual({});

    const text = await helm4(['template', 'piped', CHART, '--skip-tests'], { redis, replicas: 1 });
    const objects = objectsOf(text);
    for (const { metadata } of objects) {
      metadata.annotations = { ...metadata.annotations, 'argocd.argoproj.io/tracking-id': `shop:${metadata.name}` };
    }
    const isSet = ({ kind }) => kind === 'StatefulSet';
    for (const object of [...objects.filter((each) => !isSet(each)), objects.find(isSet)]) await cluster.apply(object);
    const before = await identitiesOf('piped');
    await new Stage(cluster, 'piped').change({ replicas: 2 });
    expect(await identitiesOf('piped')).toMatchObject(before);
    expect(verdictOfArgoCd([await cluster.get('Secret', 'piped')]).pruned).toEqual([]);
    await expectAsIfNew('piped', { redis, replicas: 2 });
  });
});

test('the operator was denied nothing', () => {
  expect(operator.requests.filter(({ status }) => status >= 400 && status !== 404 && status !== 409)).toEqual([]);
});
