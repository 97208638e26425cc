// How the operator reaches the API server: its credentials, its errors, its watches through an outage, and the
// kinds that a cluster may lack. Definitions with no schema stand in for those of OpenShift and the Prometheus Operator.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { ObjectClient } from '../../src/adapters/kubernetes/client-node/object-client.ts';
import { ApiServerConfig } from '../../src/adapters/kubernetes/client-node/config.ts';
import { KINDS } from '../../src/operator/cluster/objects.ts';
import { neutralEnv } from '../../src/tools/lab/group-options.ts';
import { startStoreServer } from '../support/store-server.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { refusal, scratchDir, scratchFile } from '../support/scratch.ts';
import { bundle, sharedStore } from '../support/shared.ts';
import { conditionOf, openCluster } from './cluster.ts';

let store, lab, token;
beforeAll(async () => {
  store = await sharedStore('kubernetes');
  lab = JSON.parse(readFileSync((await store.adminEnv()).KUBECONFIG, 'utf8'));
  token = lab.users[0].user.token;
});

const kubeconfigWith = (user) => JSON.stringify({ ...lab, users: [{ name: 'lab', user }] });
const load = (text) => ApiServerConfig.load({ KUBECONFIG: scratchFile('kubeconfig', text) }, 'test');
const listRoles = async (config, timeoutMs = 30_000) =>
  new ObjectClient(await config, { timeoutMs, kinds: KINDS }).list(KINDS.Role.apiVersion, 'Role', 'redis');
const plugin = (output) => ({ exec: { command: process.execPath, args: ['-p', JSON.stringify(output)] } });

test('a renewed token is used at once, from a kubeconfig or from its token file', async () => {
  const tokenFile = scratchFile('token', `${token}\n`);
  const KUBECONFIG = scratchFile('kubeconfig', kubeconfigWith({ token: 'expired' }));
  const config = await ApiServerConfig.load({ KUBECONFIG }, 'test');
  await expect(listRoles(config)).rejects.toMatchObject({ status: 401 });
  writeFileSync(KUBECONFIG, kubeconfigWith({ tokenFile }));
  await listRoles(config);
  writeFileSync(tokenFile, 'expired');
  await expect(listRoles(config)).rejects.toMatchObject({ status: 401 });
  writeFileSync(KUBECONFIG, kubeconfigWith({ token }).replace('https://127.0.0.1', 'https://127.0.0.2'));
  expect(await refusal(() => listRoles(config))).toContain('no longer leads to');
});

test("the first of several files wins, and a plugin or a pod's account may give the token", async () => {
  const files = ['', kubeconfigWith({ token }), kubeconfigWith({ token: 'other' })].map((text) =>
    scratchFile('kubeconfig', text),
  );
  await listRoles(ApiServerConfig.load({ KUBECONFIG: ['/no/such/file', ...files].join(':') }, 'test'));
  await listRoles(load(kubeconfigWith(plugin(JSON.stringify({ status: { token } })))));

  const dir = scratchDir();
  const inPod = () =>
    ApiServerConfig.load(
      { KUBERNETES_SERVICE_HOST: store.host, KUBERNETES_SERVICE_PORT: `${store.port}` },
      'test',
      dir,
    );
  expect(await refusal(inPod)).toContain('automountServiceAccountToken');
  const ca = readFileSync(lab.clusters[0].cluster['certificate-authority']);
  for (const [name, text] of Object.entries({ token, 'ca.crt': ca, namespace: 'own\n' }))
    writeFileSync(join(dir, name), text);
  expect((await inPod()).namespace).toBe('own');
  await listRoles(inPod());
});

test('a login page in place of the API is no success', async () => {
  const proxy = createServer(({ url }, response) => {
    if (url === '/login') response.writeHead(200, { 'content-type': 'text/html' }).end('<html>');
    else response.writeHead(302, { location: '/login' }).end();
  });
  await once(proxy.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => proxy.close().closeAllConnections());
  const clusters = [{ name: 'lab', cluster: { server: `http://127.0.0.1:${proxy.address().port}` } }];
  const client = new ObjectClient(await load(JSON.stringify({ ...lab, clusters })), {
    timeoutMs: 30_000,
    kinds: KINDS,
  });
  const role = { apiVersion: KINDS.Role.apiVersion, kind: 'Role', metadata: { name: 'a', namespace: 'redis' } };
  await expect(client.create(role)).rejects.toThrow('the answer is not JSON');
});

test.each([
  [() => 'token: "hunter2\n', 'it is not YAML (line'],
  [() => 'users: hunter2', 'it is not laid out like one'],
  [() => '', 'has no current context'],
  [() => kubeconfigWith({ token: 'hunter2\nmore' }), 'line breaks'],
  [() => kubeconfigWith({ 'client-certificate': '/no/such/file' }), 'Cannot read /no/such/file (ENOENT)'],
  [() => kubeconfigWith(plugin('hunter2')), 'its plugin did not print JSON'],
  [() => kubeconfigWith(plugin(JSON.stringify({ status: { token: 'hunter2\nmore' } }))), 'line breaks'],
])('bad kubeconfig %# is explained, and no secret is quoted', async (text, expected) => {
  const message = await refusal(() => listRoles(load(text())));
  expect(message).toContain(expected);
  expect(message).not.toContain('hunter2');
});

describe('on a server of its own', () => {
  let server, dir;
  beforeAll(async () => {
    dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
    server = await startStoreServer('kubernetes', { dir });
  });
  afterAll(async () => {
    await server?.stop();
    rmSync(dir, { recursive: true, force: true });
  });

  function define(cluster, group, kind, plural) {
    const schema = { openAPIV3Schema: { type: 'object', 'x-kubernetes-preserve-unknown-fields': true } };
    const versions = [{ name: 'v1', served: true, storage: true, schema }];
    const spec = { group, scope: 'Namespaced', names: { kind, plural }, versions };
    const metadata = { name: `${plural}.${group}` };
    return cluster.apply({ apiVersion: 'apiextensions.k8s.io/v1', kind: 'CustomResourceDefinition', metadata, spec });
  }

  test('the operator says what it lacks, and catches up after the API server was away', async () => {
    async function run(env) {
      const command = [await bundle(), 'operator', 'run'];
      const child = spawn(process.execPath, command, { env: { ...neutralEnv(), ...env } });
      const exited = once(child, 'exit');
      const operator = { log: '', kill: () => (child.kill('SIGKILL'), exited) };
      for (const output of [child.stdout, child.stderr]) output.on('data', (text) => (operator.log += text));
      onTestFinished(operator.kill);
      return operator;
    }

    const denied = await run(server.env());
    await expect.poll(() => denied.log).toMatch(/Cannot list statefulsets: .* is forbidden.*with the same --namespace/);
    await denied.kill();
    const operator = await run(server.adminEnv());
    await expect.poll(() => operator.log).toMatch(/Cannot list redisgroups: .*which defines the RedisGroup/);
    const cluster = await openCluster(server, 'redis');
    await cluster.install();
    // The library's models would rename or drop these fields.
    const matchExpressions = [{ key: 'zone', operator: 'Exists' }];
    await cluster.declare('cache', {
      networkPolicy: { enabled: true, clients: [{ podSelector: { matchExpressions } }] },
    });
    await cluster.reported('cache', 'WaitingForKubernetes');
    expect((await cluster.get('NetworkPolicy', 'cache')).spec.ingress[1].from).toEqual([
      { podSelector: { matchExpressions } },
    ]);

    await server.freeze();
    await expect(listRoles(ApiServerConfig.load(server.adminEnv(), 'test'), 200)).rejects.toThrow('no answer within');
    await server.restart();
    await expect.poll(() => operator.log).toMatch(/Cannot (list|watch) services/);
    await waitFor('the deletion', () => cluster.remove('Service', 'cache-primary'));
    await waitFor('the repair', () => cluster.get('Service', 'cache-primary'), { timeoutMs: 60_000 });
    await cluster.declare('later', {});
    await cluster.reported('later', 'WaitingForKubernetes');
  });

  test("the Prometheus Operator's kinds may be missing, forbidden, or defined later", async () => {
    const cluster = await openCluster(server, 'monitored');
    await cluster.install();
    // Earlier manifests lack a right, and a field of the status.
    const body = [
      { op: 'remove', path: '/spec/versions/0/schema/openAPIV3Schema/properties/status/properties/members' },
    ];
    const definition = '/apis/apiextensions.k8s.io/v1/customresourcedefinitions/redisgroups.redis-autopilot.io';
    await cluster.call('PATCH', definition, { body, contentType: 'application/json-patch+json' });
    const role = 'redis-autopilot-operator';
    const { rules } = await cluster.get('Role', role);
    await cluster.patch('Role', role, { rules: rules.filter(({ resources }) => resources[0] !== 'prometheusrules') });
    await cluster.startOperator();
    const on = { enabled: true };
    const stall = async (reason) => conditionOf(await cluster.reported('cache', reason), 'Stalled').message;
    await cluster.declare('cache', { metrics: { prometheusRule: on } });
    expect(await stall('MissingRight')).toContain('no right to prometheusrules');
    await cluster.declare('cache', {
      replicas: 4,
      podMonitor: on,
      metrics: { serviceMonitor: on, prometheusRule: on },
    });
    expect(await stall('MissingDefinition')).toContain('does not define servicemonitors and podmonitors');
    expect((await cluster.get('StatefulSet', 'cache')).spec.replicas).toBe(4);
    expect(await cluster.get('Service', 'cache-metrics')).not.toBeNull();

    const kinds = ['ServiceMonitor', 'PodMonitor', 'PrometheusRule'];
    await cluster.patch('Role', role, { rules });
    for (const kind of kinds) await define(cluster, 'monitoring.coreos.com', kind, KINDS[kind].plural);
    const found = async () => (await Promise.all(kinds.map((kind) => cluster.get(kind, 'cache')))).filter(Boolean);
    // It would look again by itself within 10 s.
    await waitFor('the monitors', async () => {
      await cluster.patch('Role', 'cache', { metadata: { annotations: { nudge: String(Date.now()) } } });
      return (await found()).length === kinds.length;
    });
    await cluster.reported('cache', 'WaitingForKubernetes');
    await cluster.declare('cache', { replicas: 4 });
    await cluster.reported('cache', 'WaitingForKubernetes');
    expect(await found()).toEqual([]);
  });

  test('on OpenShift, no pod has a fixed user id, and the agents get the right to a restricted slice', async () => {
    const cluster = await openCluster(server, 'shifted');
    await define(cluster, 'security.openshift.io', 'SecurityContextConstraints', 'securitycontextconstraints');
    await cluster.install();
    await waitFor('the API group', () => cluster.call('GET', '/apis/security.openshift.io'));
    await cluster.startOperator();
    await cluster.declare('cache', {});
    await cluster.reported('cache', 'WaitingForKubernetes');
    for (const workload of [
      await cluster.get('Deployment', 'redis-autopilot-operator'),
      await cluster.get('StatefulSet', 'cache'),
    ]) {
      expect(workload.spec.template.spec.securityContext.runAsNonRoot).toBe(true);
      expect(JSON.stringify(workload.spec)).not.toMatch(/"(runAsUser|runAsGroup|fsGroup)"/);
    }
    const { rules } = await cluster.get('Role', 'cache');
    expect(rules).toContainEqual(
      expect.objectContaining({ resources: ['endpointslices/restricted'], verbs: ['create'] }),
    );
    expect(
      (await (await openCluster(server, 'monitored')).get('StatefulSet', 'cache')).spec.template.spec.securityContext
        .runAsUser,
    ).toBe(999);
  });
});
