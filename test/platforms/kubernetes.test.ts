// OpenShift is a stand-in here: see openshift.yaml. RBAC, admission, flow control and the controllers are Kubernetes's own.
import { readFileSync } from 'node:fs';
import { request } from 'node:https';
import { join } from 'node:path';
import { beforeAll, expect, test } from 'vitest';
import * as z from 'zod';
import { KubernetesClient } from '../../src/adapters/kubernetes/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { until } from '../discovery/until.ts';
import { failedOver, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { ROOT, useControlPlane } from './control-plane.ts';
import { doctorOf, releaseOf } from './release.ts';

const RBAC = '/apis/rbac.authorization.k8s.io/v1';
const FLOW_CONTROL = '/apis/flowcontrol.apiserver.k8s.io/v1';
const ON_OPENSHIFT = { openshift: 'true' };
const BY_LABEL = { service: { routing: 'label' } };

const plane = useControlPlane();
const options = { store: plane, network: true };
const troublesOf = async (host) => (await host.status()).troubles.map(({ code }) => code);

beforeAll(async () => {
  await plane.apply(readFileSync(join(import.meta.dirname, 'openshift.yaml'), 'utf8'));
  await releaseOf(plane, 'fixed-ids', ON_OPENSHIFT);
  const spec = { securityContext: { runAsUser: 999 }, containers: [{ name: 'redis', image: 'redis' }] };
  const create = () => plane.create('/api/v1/namespaces/fixed-ids/pods?dryRun=All', { metadata: { name: 'a' }, spec });
  await waitFor('a fixed user to be refused', () =>
    create().then(
      () => false,
      ({ message }) => message.includes('runAsUser must be in the ranges'),
    ),
  );
});

scenario(
  'on OpenShift the chart works, and a Role without its extra rule is a trouble',
  { ...options, size: 2 },
  async (group) => {
    const { name } = group;
    const release = await releaseOf(plane, name, ON_OPENSHIFT);
    await release.helm({ replicas: 2, proxy: { enabled: true }, metrics: { enabled: true } });
    const [proxy] = await plane.items(`/apis/apps/v1/namespaces/${name}/deployments`);
    await plane.create(`${release.core}/pods?dryRun=All`, { ...proxy.spec.template, metadata: { name: 'proxy' } });
    await release.host(group);
    const [{ metadata, rules }] = await plane.items(`${RBAC}/namespaces/${name}/roles`);
    const setRules = (rules) => plane.patch(`${RBAC}/namespaces/${name}/roles/${metadata.name}`, { rules });
    await setRules(rules.filter(({ resources }) => !resources.includes('endpointslices/restricted')));

    const { primary, replicas } = await group.start();
    const { reason, remedy } = await troubleOf(primary, 'unpublished');
    expect(reason).toContain(`endpoint address ${primary.host} is not allowed`);
    expect(remedy).toContain('create on endpointslices/restricted');
    const [status, doctor] = await Promise.all([replicas[0].cli(['status']), doctorOf(replicas[0])]);
    expect(status.stdout).toContain('! unpublished');
    expect(doctor).toMatch(/^fail routing: .* is not allowed.*endpointslices\/restricted/m);
    expect(doctor).toMatch(/^fail trouble: .* reports unpublished/m);
    expect((await primary.http('/metrics')).body).toMatch(/_trouble\{.*code="unpublished".*\} 1/);
    expect(group.journal.text()).toContain('unpublished: Clients may not find the primary');

    await setRules(rules);
    await succeed(group, 'switchover');
    await until(release.routed, [replicas[0].host]);
    for (const host of group.hosts) await until(() => troublesOf(host), []);
    expect(await release.slices()).toMatchObject([{ ports: [{ name: 'redis', appProtocol: 'tcp' }] }]);
  },
);

scenario(
  "a namespace's admin routes by label, which leaves a lost primary before the next has it",
  options,
  async (group) => {
    const { name } = group;
    const release = await releaseOf(plane, name, ON_OPENSHIFT);
    await plane.create(`${release.core}/serviceaccounts`, { metadata: { name: 'tenant' } });
    await plane.create(`${RBAC}/namespaces/${name}/rolebindings`, {
      metadata: { name: 'tenant' },
      roleRef: { kind: 'ClusterRole', name: 'admin' },
      subjects: [{ kind: 'ServiceAccount', name: 'tenant' }],
    });
    const tenant = await plane.envAs(name, 'tenant');
    const rules = [{ apiGroups: ['discovery.k8s.io'], resources: ['endpointslices'], verbs: ['create'] }];
    const client = await KubernetesClient.open(tenant);
    const grant = { method: 'POST', path: `${RBAC}/namespaces/${name}/roles`, body: { metadata: { name }, rules } };
    await waitFor('the refusal to grant slices', async () =>
      (await client.call(grant)).body.message.includes('not currently held'),
    );
    await release.helm(BY_LABEL, tenant);
    await release.host(group);

    const labelled = new Set();
    const together = [];
    const watching = new AbortController();
    const onPod = ({ object: { metadata } }) => {
      labelled[metadata.labels['redis-autopilot/role'] === 'primary' ? 'add' : 'delete'](metadata.name);
      together.push(labelled.size);
    };
    const before = await group.start();
    await until(release.routed, [before.primary.host]);
    expect(await doctorOf(before.primary)).toMatch(/^ok discovery-permissions:.*\nok routing: .* label/m);

    const watch = client.watch(`${release.core}/pods`, {}, z.any(), onPod, watching.signal).catch(() => {});
    await waitFor('the watch', () => labelled.has(before.primary.name));
    await group.silence(before.primary);
    const after = await failedOver(group, before, before.replicas);
    await until(release.routed, [after.primary.host]);
    await until(() => [...labelled], [after.primary.name]);
    expect(Math.max(...together)).toBe(1);
    expect(await troublesOf(after.primary)).toEqual([]);
    watching.abort();
    await watch;
    client.close();
  },
);

scenario('a change of routing, either way, leaves no endpoint behind', { ...options, size: 2 }, async (group) => {
  const release = await releaseOf(plane, group.name);
  const managers = async () =>
    (await release.slices()).map(({ metadata }) => metadata.labels['endpointslice.kubernetes.io/managed-by']);
  await release.helm({ replicas: 2 });
  await release.host(group);
  const { primary, replicas } = await group.start();
  await until(release.routed, [primary.host]);

  await release.helm({ replicas: 2, ...BY_LABEL });
  await succeed(group, 'switchover');
  await until(managers, ['endpointslice-controller.k8s.io']);
  await until(release.routed, [replicas[0].host]);

  await release.helm({ replicas: 2 });
  await group.settled();
  await succeed(group, 'switchover');
  await until(managers, ['redis-autopilot']);
  await until(release.routed, [primary.host]);

  // As under GitOps, where the chart cannot see the slice and so gives no right to delete it.
  const [{ metadata, rules }] = await plane.items(`${RBAC}/namespaces/${group.name}/roles`);
  const withoutDelete = rules.map((rule) => ({ ...rule, verbs: rule.verbs.map((v) => (v === 'delete' ? 'get' : v)) }));
  await plane.patch(`${RBAC}/namespaces/${group.name}/roles/${metadata.name}`, { rules: withoutDelete });
  const selector = { 'redis-autopilot/role': 'primary' };
  await plane.patch(`${release.core}/services/${group.name}-primary`, { spec: { selector } });
  const { remedy } = await troubleOf(primary, 'unpublished');
  await plane.kubectl(/`kubectl (.*)`/.exec(remedy)[1].split(' '));
  await until(() => troublesOf(primary), []);
  expect(await managers()).toEqual(['endpointslice-controller.k8s.io']);
});

test.concurrent('the sample FlowSchema frees the agents from a level that answers 429', async ({ onTestFinished }) => {
  await plane.create('/api/v1/namespaces/default/serviceaccounts', { metadata: { name: 'redis' } });
  const env = await plane.envAs('default', 'redis');
  const read = async (path) => {
    const client = await KubernetesClient.open(env);
    const reply = await client.call({ method: 'GET', path });
    client.close();
    return { ...reply, remedy: client.refusal(reply, 'read', 'get').remedy };
  };
  const lease = '/apis/coordination.k8s.io/v1/namespaces/default/leases/redis';
  const limited = { nominalConcurrencyShares: 0, borrowingLimitPercent: 0, limitResponse: { type: 'Reject' } };
  const metadata = { name: 'full' };
  await plane.create(`${FLOW_CONTROL}/prioritylevelconfigurations`, { metadata, spec: { type: 'Limited', limited } });
  const subjects = [{ kind: 'ServiceAccount', serviceAccount: { namespace: 'default', name: '*' } }];
  const resourceRules = [{ apiGroups: ['*'], resources: ['*'], verbs: ['*'], namespaces: ['*'], clusterScope: true }];
  const spec = { priorityLevelConfiguration: metadata, matchingPrecedence: 8999, rules: [{ subjects, resourceRules }] };
  const full = await plane.create(`${FLOW_CONTROL}/flowschemas`, { metadata, spec });
  // Even a level with no share runs one request at a time. A neighbour's upload that never ends takes that seat.
  const { clusters, users } = JSON.parse(readFileSync(env.KUBECONFIG, 'utf8'));
  const { server, 'certificate-authority': caFile } = clusters[0].cluster;
  const headers = { authorization: `Bearer ${users[0].user.token}`, 'content-type': 'application/json' };
  const upload = { method: 'POST', headers, ca: readFileSync(caFile), servername: 'localhost' };
  await until(async () => (await read(lease)).headers['x-kubernetes-pf-flowschema-uid'], full.metadata.uid);
  const neighbour = request(`${server}/apis/authorization.k8s.io/v1/selfsubjectaccessreviews`, upload).on(
    'error',
    () => {},
  );
  onTestFinished(() => void neighbour.destroy());
  neighbour.write('{');
  const refused = await waitFor('a 429', () => read(lease).then((reply) => reply.status === 429 && reply));
  expect(refused.headers['retry-after']).toMatch(/^\d+$/);
  expect(refused.remedy).toContain('Priority and Fairness');

  await plane.apply(readFileSync(join(ROOT, 'examples/kubernetes/flowschema.yaml'), 'utf8'));
  const { uid } = (await plane.get(`${FLOW_CONTROL}/flowschemas/redis-autopilot`)).metadata;
  for (const path of [
    lease,
    '/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/redis-primary',
    '/api/v1/namespaces/default/services/redis-primary',
    '/api/v1/namespaces/default/pods/redis-0',
  ]) {
    await until(async () => (await read(path)).headers['x-kubernetes-pf-flowschema-uid'], uid);
  }
});

test.concurrent("a lost node's pod blocks drains until the runbook's taint has it replaced", async () => {
  const release = await releaseOf(plane, 'lost');
  await release.helm({});
  for (const index of [0, 1, 2]) await release.place(`lost-${index}`, `198.19.0.${index + 1}`, index > 0);
  const eviction = { apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name: 'lost-1' } };
  const evict = () => plane.create(`${release.core}/pods/lost-1/eviction?dryRun=All`, eviction);
  const budget = async () => (await plane.get('/apis/policy/v1/namespaces/lost/poddisruptionbudgets/lost')).status;

  // What the node lifecycle controller does about a silent node, the deletion after five minutes.
  await plane.patch('/api/v1/nodes/lost/status', { status: { conditions: [{ type: 'Ready', status: 'Unknown' }] } });
  const { metadata } = await plane.delete(`${release.core}/pods/lost-0`);
  await until(async () => (await budget()).currentHealthy, 2);
  await expect(evict()).rejects.toThrow('disruption budget');
  expect((await release.pod('lost-0')).metadata).toMatchObject({
    uid: metadata.uid,
    deletionTimestamp: metadata.deletionTimestamp,
  });

  const [, command] = /^ *kubectl (taint .*)/m.exec(readFileSync(join(ROOT, 'docs/runbook.md'), 'utf8'));
  await plane.kubectl(command.replace('NODE', 'lost').split(' '));
  // It looks every 20 s, and once as it starts.
  await plane.startControllers('podgc');
  await waitFor('a new pod', async () => (await release.pod('lost-0')).metadata.uid !== metadata.uid);
  await release.place('lost-0', '198.19.0.4', true);
  await waitFor('the budget to allow a drain', evict);
});
