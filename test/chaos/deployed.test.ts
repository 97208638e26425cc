// The API server here has no nodes, so these end where the monkey would reach a pod. test/e2e goes on from there.
import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { GroupApi } from '../../src/tools/chaos/deployed/group-api.ts';
import { obtainConsent } from '../../src/tools/chaos/deployed/consent.ts';
import { ChaosKeys } from '../../src/tools/chaos/deployed/keys.ts';
import { findLogin } from '../../src/tools/chaos/deployed/login.ts';
import { Child } from '../../src/tools/lab/child.ts';
import { neutralEnv } from '../../src/tools/lab/group-options.ts';
import { loadSettings } from '../../src/config/load.ts';
import { clusterOf } from '../discovery/cluster.ts';
import { scenario } from '../support/scenario.ts';
import { refusal } from '../support/scratch.ts';
import { bundle, sharedStore } from '../support/shared.ts';

const CORE = '/api/v1/namespaces/redis';
const SETS = '/apis/apps/v1/namespaces/redis/statefulsets';

function recordOf(names) {
  const [primary, ...voters] = names;
  return {
    ...{ format: 1, groupId: 'id', revision: 1, epoch: 1, timeoutMs: 2_000, renewal: { count: 1, by: primary } },
    ...{ state: 'serving', primary: { name: primary, runId: 'run', epoch: 1, firstOffset: 0 }, election: null },
    members: names.map((name) => ({ name, host: '127.0.0.1', redisPort: 6379, httpPort: 8008, sentinelPort: 0 })),
    roster: voters.map((name) => ({ name, runId: 'run', standing: 'voter' })),
    ...{ floor: { epoch: 1, offset: 0 }, alone: false, restored: false, lossyEpoch: 0, paused: false },
    ...{ request: null, outcome: null, history: [] },
  };
}

/** The objects of a group at rest, but for what is given. */
async function deploy({
  size = 3,
  replicas = size,
  record,
  ready = 'True',
  revision = 'a',
  owned = true,
  agent,
  volumes,
}) {
  const group = `chaos-${randomBytes(4).toString('hex')}`;
  const [store, { call, client }] = [await sharedStore('kubernetes'), await clusterOf(group)];
  onTestFinished(() => client.close());
  const names = Array.from({ length: size }, (_, at) => `${group}-${at}`);
  await store.putRawRecord(group, JSON.stringify({ ...recordOf(names), ...record }));

  const labels = { 'redis-autopilot/group': group };
  const spec = { containers: [{ name: 'autopilot', image: 'none', args: ['run'], ...agent }], volumes };
  const template = { metadata: { labels }, spec };
  const set = await call('POST', SETS, {
    metadata: { name: group },
    spec: { replicas, selector: { matchLabels: labels }, template },
  });
  await call('PATCH', `${SETS}/${group}/status`, { status: { observedGeneration: 1, updateRevision: revision } });
  const ownerReferences = owned
    ? [{ apiVersion: 'apps/v1', kind: 'StatefulSet', name: group, uid: set.metadata.uid }]
    : [];
  for (const name of names) {
    const metadata = { name, labels: { ...labels, 'controller-revision-hash': 'a' }, ownerReferences };
    await call('POST', `${CORE}/pods`, { metadata, spec });
    await call('PATCH', `${CORE}/pods/${name}/status`, { status: { conditions: [{ type: 'Ready', status: ready }] } });
  }

  const env = await store.adminEnv();
  return {
    ...{ group, names, env, call },
    chaos: (args, more) => chaos(['--group', group, ...args], { ...env, ...more }),
    async expectUntouched() {
      const { items } = await call('GET', `${CORE}/pods?labelSelector=redis-autopilot/group=${group}`);
      expect(items.filter(({ metadata }) => !metadata.deletionTimestamp)).toHaveLength(size);
    },
  };
}

async function chaos(args, env) {
  const nowhere = { KUBECONFIG: '/no/such/kubeconfig' };
  return Child.run([process.execPath, await bundle(), 'chaos', ...args], { ...neutralEnv(), ...nowhere, ...env });
}

const failure = (code, message) => ({ code, stderr: expect.stringContaining(message) });

describe('chaos --group', () => {
  test('says what it would hit, and with no terminal and no --yes does nothing', async () => {
    const { names, chaos, expectUntouched } = await deploy({});
    const { code, stderr } = await chaos([]);
    expect(code).toBe(1);
    expect(stderr).toMatch(/Cluster +lab \(https:\/\/127.0.0.1:\d+\)\nNamespace +redis\n/);
    expect(stderr).toContain(names.join(', '));
    expect(stderr).toContain('nobody has confirmed');
    await expectUntouched();
  });

  test.for([
    [{ size: 1 }, 'nobody could take over'],
    [{ owned: false }, 'belongs to no StatefulSet'],
    [{ record: { paused: true } }, 'is paused'],
    [{ record: { standby: true } }, 'is a standby'],
    [{ record: { roster: [] } }, 'is not a voter'],
    [{ record: { request: { id: '1', kind: 'restore', to: null } } }, 'A restore is under way'],
    [{ ready: 'False' }, 'is not ready'],
    [{ replicas: 5 }, 'has 3 of 5 pods'],
    [{ revision: 'b' }, 'has not finished a rollout'],
    [{}, 'Cannot forward port 6379 of the pod'],
  ])('even with --yes deletes no pod of a group with %j', async ([state, message]) => {
    const { chaos, expectUntouched } = await deploy(state);
    expect(await chaos(['--yes'])).toMatchObject(failure(1, message));
    await expectUntouched();
  });

  test('names what is missing: the group, a permission, or Kubernetes', async () => {
    const { env, chaos: onGroup } = await deploy({});
    expect(await chaos(['--group', 'absent', '--yes'], env)).toMatchObject(
      failure(1, 'no group absent in the namespace redis'),
    );
    const asAgent = await (await sharedStore('kubernetes')).env();
    expect(await onGroup(['--yes'], asAgent)).toMatchObject(failure(1, 'allows list on pods'));
    const elsewhere = { AUTOPILOT_STORE: 'file:///nowhere' };
    expect(await onGroup(['--yes'], elsewhere)).toMatchObject(failure(1, 'AUTOPILOT_STORE names a store other than'));
  });

  test('is not meant by AUTOPILOT_GROUP', async () => {
    const { group, env, expectUntouched } = await deploy({});
    const aimed = { ...env, AUTOPILOT_GROUP: group };
    expect(await chaos(['--yes'], aimed)).toMatchObject(failure(2, "'--yes' needs --group"));
    const { code, stdout, stderr } = await chaos(['--rounds', '1', '--faults', 'switchover', '--json'], aimed);
    expect(code, stderr).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({ store: 'file', members: ['redis-0', 'redis-1', 'redis-2'] });
    await expectUntouched();
  });

  test.for([
    [['--group', ''], 2, 'a DNS label'],
    [['--group', 'cache', '--members', '5'], 2, "'--members' is for a group on this machine"],
    [['--group', 'cache', '--store', 'consul'], 2, "'--store' is for a group on this machine"],
    [['--group', 'cache', '--faults', 'wipe'], 1, 'wipe cannot be done to a deployed group'],
    [['--group', 'cache'], 1, 'There is no kubeconfig'],
  ])('refuses %j', async ([args, code, message]) => expect(await chaos(args)).toMatchObject(failure(code, message)));
});

test("on a terminal, only the group's name confirms", async () => {
  const quiet = [vi.spyOn(console, 'error').mockReturnValue(), vi.spyOn(process.stderr, 'write').mockReturnValue(true)];
  onTestFinished(() => quiet.forEach((spy) => spy.mockRestore()));
  const intent = { server: 'there', context: null, namespace: 'n', group: 'cache', pods: [], intervalMs: 1, keys: 'k' };
  const answer = (text, isTTY = true) =>
    obtainConsent(intent, { rounds: 1 }, Object.assign(Readable.from([text]), { isTTY }));
  await expect(answer('cache\n')).resolves.toBeUndefined();
  for (const text of ['yes\n', '\n', '']) expect(await refusal(() => answer(text))).toContain('Nothing was done');
  expect(await refusal(() => answer('cache\n', false))).toContain('add --yes');
});

describe('the password', () => {
  async function passwordFor(objects, own = {}) {
    const name = `login-${randomBytes(4).toString('hex')}`;
    const { group, env, call } = await deploy(objects(name));
    await call('POST', `${CORE}/secrets`, {
      metadata: { name },
      stringData: { key: 'from the Secret', line: 'a line\n' },
    });
    await call('POST', `${CORE}/configmaps`, {
      metadata: { name },
      data: { 'a.yaml': 'redis_password_file: /auth/line' },
    });
    const api = await GroupApi.open(env, group);
    return (await findLogin(api, (await api.readObjects()).pods[0], loadSettings({}, own))).password;
  }

  const byVariable = (name) => ({
    agent: { env: [{ name: 'AUTOPILOT_REDIS_PASSWORD', valueFrom: { secretKeyRef: { name, key: 'key' } } }] },
  });
  const byFile = (variable, value) => (name) => ({
    agent: {
      env: [{ name: variable, value }],
      volumeMounts: ['auth', 'config', 'vault'].map((volume) => ({ name: volume, mountPath: `/${volume}` })),
    },
    volumes: [
      { name: 'auth', secret: { secretName: name } },
      { name: 'config', configMap: { name, items: [{ key: 'a.yaml', path: 'autopilot.yaml' }] } },
      { name: 'vault', emptyDir: {} },
    ],
  });

  test('is found where the pods have it', async () => {
    expect(await passwordFor(byVariable)).toBe('from the Secret');
    expect(await passwordFor(byFile('AUTOPILOT_REDIS_PASSWORD_FILE', '/auth/line'))).toBe('a line');
    expect(await passwordFor(byFile('AUTOPILOT_CONFIG', '/config/autopilot.yaml'))).toBe('a line');
    expect(await passwordFor(() => ({}))).toBeUndefined();
  });

  test('is asked for if no Secret holds it, and then taken as given', async () => {
    const injected = byFile('AUTOPILOT_REDIS_PASSWORD_FILE', '/vault/password');
    expect(await refusal(() => passwordFor(injected))).toMatch(/in no Secret or ConfigMap. Give the password in/);
    expect(await passwordFor(injected, { AUTOPILOT_REDIS_PASSWORD: 'given' })).toBe('given');
  });
});

scenario(
  "the monkey keeps two keys that expire, removes only its own, and spares a full Redis's",
  { size: 2 },
  async (group) => {
    const { primary } = await group.start();
    const keys = new ChaosKeys(600_000);
    await primary.redis('SET', 'redis-autopilot:chaos:other:1', 'kept');
    for (const round of [1, 2, 3]) await keys.begin(round, primary);
    const own = [`${keys.prefix}2`, `${keys.prefix}3`];
    expect((await primary.redis('KEYS', `${keys.prefix}*`)).sort()).toEqual(own);
    for (const key of own) expect(await primary.redis('TTL', key)).toBeGreaterThan(0);

    await primary.redis('CONFIG', 'SET', 'maxmemory', '1');
    expect(await refusal(() => keys.begin(4, primary))).toContain('of its maxmemory');
    await keys.remove(group.hosts);
    expect(await primary.redis('KEYS', '*')).toEqual(['redis-autopilot:chaos:other:1']);
  },
);
