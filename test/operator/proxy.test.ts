// `spec.proxy` on a real API server. test/e2e sends clients through it.
import { beforeAll, expect, test } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { sharedStore } from '../support/shared.ts';
import { conditionOf, openCluster } from './cluster.ts';
import { Stage } from './stage.ts';

const PROXY_KINDS = ['Deployment', 'Service', 'PodDisruptionBudget', 'NetworkPolicy'];

let cluster;
beforeAll(async () => {
  cluster = await openCluster(await sharedStore('kubernetes'), 'operator-proxy');
  await cluster.install();
});

test('a proxy is made, awaited, repaired and removed, and restarts no member, under the longest name', async () => {
  const operator = await cluster.startOperator();
  const name = 'a'.repeat(52);
  const proxy = `${name}-proxy`;
  const objects = () => Promise.all(PROXY_KINDS.map((kind) => cluster.get(kind, proxy)));
  async function report(status) {
    const observedGeneration = (await cluster.get('Deployment', proxy)).metadata.generation;
    await cluster.patch('Deployment', `${proxy}/status`, { status: { observedGeneration, ...status } });
  }
  const stage = await Stage.open(cluster, name, { networkPolicy: { enabled: true } });

  expect(await stage.change({ proxy: { enabled: true } }, 'WaitingForProxy')).toEqual([]);
  for (const { metadata } of await objects()) expect(metadata.ownerReferences).toMatchObject([{ name }]);
  const conditions = [{ type: 'Progressing', status: 'False', reason: 'ProgressDeadlineExceeded' }];
  await report({ replicas: 3, updatedReplicas: 1, readyReplicas: 2, availableReplicas: 2, conditions });
  expect(conditionOf(await cluster.reported(name, 'ProxyHalted'), 'Stalled').status).toBe('True');
  await report({ replicas: 2, updatedReplicas: 2, conditions: null });
  await cluster.reported(name, 'Ready');

  await cluster.remove('Service', proxy);
  await cluster.patch('Deployment', `${proxy}/scale`, { spec: { replicas: 1 } });
  await waitFor('the Service', () => cluster.get('Service', proxy));
  await expect.poll(async () => (await cluster.get('Deployment', proxy)).spec.replicas).toBe(2);

  expect(await stage.change({ proxy: { enabled: false } })).toEqual([]);
  expect(await objects()).toEqual(PROXY_KINDS.map(() => null));
  expect((await cluster.get('ConfigMap', name)).data['proxy.yaml']).toBeUndefined();
  expect(await cluster.get('NetworkPolicy', name)).not.toBeNull();
  expect(operator.requests.filter(({ status }) => status === 403)).toEqual([]);
});

test('without the right to Deployments, other groups are kept, and one with a proxy says what is missing', async () => {
  const role = 'redis-autopilot-operator';
  const { rules } = await cluster.get('Role', role);
  await cluster.patch('Role', role, { rules: rules.filter(({ resources }) => resources[0] !== 'deployments') });
  const operator = await cluster.startOperator();
  expect(operator.log).toMatch(/Cannot list deployments: .*Apply `redis-autopilot operator manifests`/);
  await Stage.open(cluster, 'plain');

  await cluster.declare('proxied', { proxy: { enabled: true } });
  const { message } = conditionOf(await cluster.reported('proxied', 'MissingRight'), 'Stalled');
  expect(message).toMatch(/no right to deployments. Apply `redis-autopilot operator manifests`/);
  expect(await cluster.get('StatefulSet', 'proxied')).not.toBeNull();

  await cluster.patch('Role', role, { rules });
  await waitFor('the Deployment', () => cluster.get('Deployment', 'proxied-proxy'));
});
