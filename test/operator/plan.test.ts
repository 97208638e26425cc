// The planner and one pass of the controller over plain objects, for states that take long to reach on an API server.
import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { OperatorApiError } from '../../src/operator/cluster/api.ts';
import { readRevisions } from '../../src/operator/cluster/helm-release.ts';
import { GroupController } from '../../src/operator/controller.ts';
import { planFor } from '../../src/operator/plan/plan.ts';
import { statusOf } from '../../src/operator/plan/status.ts';

const defaults = { image: 'agent:1', isOpenShift: false };
const OLD_AGENT = { 'redis-autopilot/server': 'Redis 8.10.3' };
const NEW_AGENT = { ...OLD_AGENT, 'redis-autopilot/agent': '1.0.0' };
const LABEL = { service: { routing: 'label' } };

function groupOf(spec, annotations) {
  const metadata = { name: 'c', namespace: 'n', uid: 'u', generation: 1, finalizers: ['orphan'], annotations };
  const status = { redisImage: 'redis:8.10.3' };
  return { apiVersion: 'redis-autopilot.io/v1', kind: 'RedisGroup', metadata, spec, status };
}

const plan = (resource, objects, more) =>
  planFor({ resource, objects, obstacles: {}, isFresh: true, ...more }, defaults, 0);
const writeOf = ({ writes }, kind, name = 'c') => writes.find((write) => write.kind === kind && write.name === name);
const find = (objects, kind, name = 'c') => objects.find((each) => each.kind === kind && each.metadata.name === name);

function stored({ body }) {
  const object = JSON.parse(JSON.stringify(body));
  object.metadata.generation = 1;
  object.metadata.managedFields = [{ manager: 'redis-autopilot-operator', operation: 'Apply', fieldsV1: {} }];
  if (object.kind === 'Service') object.spec.type ??= 'ClusterIP';
  return { ...object, status: { observedGeneration: 1, updateRevision: 'current' } };
}

const objectsOf = (spec) => plan(groupOf(spec), []).writes.map(stored);

function podOf(number, annotations, revision = 'current') {
  const metadata = { name: `c-${number}`, annotations, labels: { 'controller-revision-hash': revision } };
  return { kind: 'Pod', metadata, spec: { containers: [] }, status: { phase: 'Pending' } };
}

describe('a takeover', () => {
  const asking = (spec = {}) => groupOf(spec, { 'redis-autopilot/take-over': 'c' });

  function releaseOf(spec = {}) {
    const objects = objectsOf(spec);
    for (const { metadata } of objects) {
      metadata.labels['app.kubernetes.io/managed-by'] = 'Helm';
      metadata.annotations = { 'meta.helm.sh/release-name': 'c' };
      delete metadata.ownerReferences;
    }
    return objects;
  }

  function revisionOf(number, status) {
    const text = JSON.stringify({ manifest: '---\nkind: StatefulSet\nmetadata:\n  name: c\n' });
    const metadata = { name: `sh.helm.release.v1.c.v${number}`, labels: { status } };
    return { kind: 'Secret', metadata, data: { release: btoa(gzipSync(text).toString('base64')) } };
  }

  test.each([1, 60])("from revision %i reaches both sides of a gap in Helm's history", async (revision) => {
    const all = [revisionOf(1, 'deployed'), revisionOf(59, 'failed'), revisionOf(60, 'failed')];
    const api = { get: async (kind, _, name) => find(all, kind, name) };
    expect(await readRevisions(api, 'n', { release: 'c', revision })).toEqual(all);
  });

  test('is refused if the latest revision was not found', () => {
    const { readiness } = plan(asking(), releaseOf(), { revisions: [revisionOf(1, 'superseded')] });
    expect(readiness.message).toContain('with the revision that `helm list` shows');
  });

  test("takes nothing of a parent chart's", () => {
    function withParents(kind, name, spec) {
      const objects = releaseOf(spec);
      find(objects, kind, name).metadata.labels['app.kubernetes.io/name'] = 'shop';
      return plan(asking(), objects, { revisions: [revisionOf(1, 'deployed')] });
    }
    expect(withParents('PodDisruptionBudget').readiness.message).toContain("PodDisruptionBudget c is a parent chart's");
    for (const [kind, name, spec] of [
      ['Secret', 'c-connection'],
      ['NetworkPolicy', 'c', { networkPolicy: { enabled: true } }],
    ]) {
      const taken = withParents(kind, name, spec);
      expect([taken.readiness.reason, writeOf(taken, kind, name)]).toEqual(['TakingOver', undefined]);
    }
  });
});

test.each(['ServiceAccount', 'Role', 'RoleBinding', 'Secret'])('no member restarts without its %s', (kind) => {
  const objects = [...objectsOf({}), podOf(0, {}, 'outdated')];
  expect(writeOf(plan(groupOf({}), objects), 'Pod', 'c-0')).toMatchObject({ verb: 'delete' });
  const lacking = objects.filter((each) => each.kind !== kind);
  expect(writeOf(plan(groupOf({}), lacking), 'Pod', 'c-0')).toBeUndefined();
});

test("the agents keep their rights to the slice until the primary's Service has its selector", () => {
  const objects = [...objectsOf({}), podOf(0, NEW_AGENT)];
  const first = plan(groupOf(LABEL), objects);
  expect(writeOf(first, 'Role')).toBeUndefined();
  Object.assign(find(objects, 'Service', 'c-primary'), stored(writeOf(first, 'Service', 'c-primary')));
  const { rules } = writeOf(plan(groupOf(LABEL), objects), 'Role').body;
  expect(rules.filter(({ resources }) => resources[0] === 'endpointslices')).toMatchObject([
    { verbs: ['get', 'delete'] },
  ]);
});

test('routing by label waits until no member has an old agent', () => {
  const waiting = plan(groupOf(LABEL), [...objectsOf({}), podOf(0, NEW_AGENT), podOf(1, OLD_AGENT)]);
  expect(waiting.writes).toEqual([]);
});

test.each([
  ['service.routing: label', LABEL],
  ['auth.users', { auth: { users: { app: { rules: '~* +@all' } } } }],
  ['metrics.enabled', { metrics: { enabled: true } }],
  ['redis.maxmemoryPercent', { redis: { maxmemoryPercent: 50, resources: { limits: { memory: '1Gi' } } } }],
])('%s is reported while the agents do not know it', (field, spec) => {
  const readinessOf = (given, pod) => plan(groupOf(given), [...objectsOf(given), pod]).readiness;
  expect(readinessOf(spec, podOf(0, OLD_AGENT))).toMatchObject({
    reason: 'AgentTooOld',
    message: expect.stringContaining(`does not know ${field}.`),
  });
  expect(readinessOf(spec, podOf(0, NEW_AGENT)).state).toBe('waiting');
  expect(readinessOf(spec, podOf(0, OLD_AGENT, 'outdated')).state).toBe('waiting');
  expect(readinessOf({}, podOf(0, OLD_AGENT)).state).toBe('waiting');
});

describe('the Secret for applications', () => {
  /** One pass of the controller, which gives the conditions. Secrets are not in its cache. */
  async function pass(resource, objects, refusal) {
    const api = {
      list: async () => ({ items: [] }),
      get: async (kind, _, name) => find([resource, ...objects], kind, name),
      async write(write) {
        if (write.subresource) return Object.assign(resource, { status: write.body.status });
        if (write.kind !== 'Secret') return {};
        if (refusal) throw refusal;
        return Object.assign(find(objects, 'Secret', write.name), stored(write));
      },
    };
    const cached = [resource, ...objects.filter(({ kind }) => kind !== 'Secret')];
    const cache = { objectsOf: () => cached, obstacles: () => ({}), retry() {} };
    const passing = new GroupController({ api, cache, defaults, log: { info() {}, warn() {} } }).reconcile('n/c');
    await (refusal ? expect(passing).rejects.toBe(refusal) : passing);
    return Object.fromEntries(resource.status.conditions.map(({ type, reason }) => [type, reason]));
  }

  test('leads to the proxy once a copy has been ready, and from then on', async () => {
    const spec = { proxy: { enabled: true } };
    const [resource, objects] = [groupOf(spec), objectsOf(spec)];
    resource.status = statusOf(resource, plan(resource, objects), 0);
    async function hostWith(readyReplicas) {
      find(objects, 'Deployment', 'c-proxy').status.readyReplicas = readyReplicas;
      await pass(resource, objects);
      return atob(find(objects, 'Secret', 'c-connection').data.host);
    }
    expect([await hostWith(0), await hostWith(1)]).toEqual(['c-primary.n.svc', 'c-proxy.n.svc']);
    find(objects, 'Deployment', 'c-proxy').status.readyReplicas = 0;
    expect(plan(resource, objects).writes).toEqual([]);
  });

  test('shows a refusal in its own condition only, and is tried again', async () => {
    const [resource, objects] = [groupOf({ replicas: 0 }), objectsOf({ replicas: 0 })];
    find(objects, 'Secret', 'c-connection').data = {};
    const conditions = { Ready: 'ScaledToZero', Stalled: 'NotStalled', ConnectionSecret: 'WriteFailed' };
    expect(await pass(resource, objects, new OperatorApiError('apply', 403, 'quota'))).toMatchObject(conditions);
    expect(await pass(resource, objects)).toMatchObject({ ...conditions, ConnectionSecret: 'Written' });
  });
});
