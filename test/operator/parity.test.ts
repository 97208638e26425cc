// The operator and the chart make the same objects. Every difference that is meant is named in this file.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { statefulSetOf, supportingObjectsOf } from '../../src/operator/render/objects.ts';
import { proxyObjectsOf } from '../../src/operator/render/proxy.ts';
import { specSchema } from '../../src/operator/resource/spec.ts';
import { hookSettings } from '../../src/config/sections/hooks.ts';
import { render, ROOT } from '../chart/render.ts';

function ofOperator(given) {
  const spec = { image: 'redis-autopilot:local', ...specSchema.parse(given) };
  const group = { name: 'cache', namespace: 'default', spec };
  const objects = comparable([
    ...supportingObjectsOf(group),
    statefulSetOf(group, spec.replicas, spec.persistence.size),
    ...proxyObjectsOf(group),
  ]);

  // The operator paces rollouts, and has the agents reload what they can.
  expect(objects['StatefulSet cache'].spec.updateStrategy).toEqual({ type: 'OnDelete' });
  delete objects['StatefulSet cache'].spec.updateStrategy;
  const { data } = objects['ConfigMap cache'];
  const { watchConfig, bootstrapExpect, ...settings } = data['autopilot.yaml'];
  expect(watchConfig).toBe(true);
  Object.assign(data, { 'autopilot.yaml': settings, 'bootstrap-expect': String(bootstrapExpect) });

  // Hooks are variables, so that they do not reload.
  for (const container of agentsIn(objects)) {
    const hooks = Object.entries(hookSettings).flatMap(([key, { variable }]) => {
      const text = container.env.find(({ name }) => name === variable)?.value.replaceAll('$$', '$');
      return text ? [[key, text.startsWith('{') ? JSON.parse(text) : text]] : [];
    });
    if (hooks.length > 0) settings.hooks = Object.fromEntries(hooks);
    container.env = container.env.filter(({ name }) => !name.startsWith('AUTOPILOT_HOOK_'));
  }
  return objects;
}

function agentsIn(objects) {
  const { initContainers = [], containers } = objects['StatefulSet cache'].spec.template.spec;
  return [...initContainers, ...containers].filter(({ env }) => env);
}

function ofChart(values) {
  // The pod is that of `helm test`. The password is made once, and is no part of either's rendering.
  const objects = comparable(render(values).objects.filter(({ kind }) => kind !== 'Pod' && kind !== 'Secret'));
  for (const container of agentsIn(objects)) {
    container.env = container.env.filter(({ name }) => name !== 'AUTOPILOT_BOOTSTRAP_EXPECT');
  }
  return objects;
}

function comparable(objects) {
  const text = JSON.stringify(objects, (key, value) => {
    if (key === 'app.kubernetes.io/managed-by' || key === 'redis-autopilot/config-checksum') return 'its own';
    if (key === 'volumes' || key === 'volumeMounts') return value.toSorted((a, b) => a.name.localeCompare(b.name));
    return key === 'autopilot.yaml' || key === 'proxy.yaml' ? parse(value) : value;
  });
  return Object.fromEntries(JSON.parse(text).map((object) => [`${object.kind} ${object.metadata.name}`, object]));
}

const TEXT = ` it's "odd": {{ .Release }} #\n---\n$1 é`;

const EVERYTHING = {
  image: 'example.com/agent@sha256:00',
  imagePullPolicy: 'Always',
  imagePullSecrets: [{ name: 'registry' }],
  replicas: 5,
  mode: 'sidecar',
  auth: { existingSecret: 'mine', existingSecretKey: 'word' },
  tls: { existingSecret: 'certificate', authClients: true },
  backup: {
    url: 's3://bucket/prod',
    endpoint: 'https://s3.example.com',
    existingSecret: 'aws',
    schedule: '@daily',
    keep: 5,
    maxAge: '7d',
    continuous: true,
    window: '2d',
  },
  redis: { image: 'valkey/valkey:9', config: TEXT, resources: { requests: { cpu: 1, memory: '1Gi' } } },
  resources: { requests: { cpu: '10m', memory: '64Mi' }, limits: { memory: '512Mi' } },
  persistence: { enabled: true, size: '20Gi', storageClass: 'fast' },
  settings: { failureTimeout: '1s', strict: true, tasks: { tidy: { command: TEXT, interval: '1h' } } },
  hooks: { onChange: TEXT, health: { command: ['test', '-f', '/ok'], failures: 2 } },
  proxy: {
    enabled: true,
    replicas: 3,
    durable: false,
    maxWait: '30s',
    maxClients: 1000000,
    resources: { requests: { cpu: 1, memory: '1Gi' } },
    service: { type: 'LoadBalancer', annotations: { note: TEXT } },
    extraEnv: [{ name: 'AUTOPILOT_LOG_LEVEL', value: 'debug' }],
    podLabels: { team: 'yes' },
    podAnnotations: { other: TEXT },
    nodeSelector: { network: 'fast' },
    tolerations: [{ key: 'proxy', operator: 'Exists' }],
    priorityClassName: 'higher',
    affinity: { podAffinity: {} },
    topologySpreadConstraints: [{ maxSkew: 2, topologyKey: 'rack', whenUnsatisfiable: 'DoNotSchedule' }],
  },
  extraEnv: [
    { name: 'AWS_REGION', value: 'eu-west-1' },
    { name: 'AUTOPILOT_LOG_LEVEL', value: 'warn' },
  ],
  extraVolumes: [{ name: 'scratch', emptyDir: {} }],
  extraVolumeMounts: [
    { name: 'scratch', mountPath: '/tmp' },
    { name: 'data', mountPath: '/var/tmp', subPath: 'tmp' },
  ],
  livenessProbe: { initialDelaySeconds: 5 },
  readinessProbe: { periodSeconds: 1 },
  terminationGracePeriodSeconds: 90,
  podLabels: { team: 'no' },
  podAnnotations: { note: TEXT },
  nodeSelector: { disk: 'ssd' },
  tolerations: [{ key: 'redis', operator: 'Exists' }],
  affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [] }, podAffinity: {} },
  topologySpreadConstraints: [{ maxSkew: 1, topologyKey: 'zone', whenUnsatisfiable: 'DoNotSchedule' }],
  priorityClassName: 'high',
  podSecurityContext: { ...specSchema.parse({}).podSecurityContext, runAsUser: 1000 },
  securityContext: { ...specSchema.parse({}).securityContext, readOnlyRootFilesystem: false },
  serviceAccount: { annotations: { role: 'backups' } },
  podDisruptionBudget: { enabled: false },
  networkPolicy: { enabled: true, clients: [{ namespaceSelector: {} }], monitors: [{ podSelector: {} }] },
};

const SHARED = {
  secretFile: '/a',
  previousSecretFile: '/b',
  redisUser: 'agent',
  rotationGrace: '1m',
  tlsServerName: 'redis.example.com',
  addressDelay: '5s',
  stopTimeout: '30s',
  logLevel: 'warn',
  logFormat: 'text',
};

test.each([
  ['the defaults', {}],
  ['every value', EVERYTHING],
  ['entrypoint mode', { ...EVERYTHING, mode: 'entrypoint' }],
  ['no volumes and no members', { persistence: { enabled: false }, replicas: 0 }],
  ['backups to a claim', { backup: { existingClaim: 'backups' }, tls: { existingSecret: 'certificate' } }],
  ['a NetworkPolicy', { networkPolicy: { enabled: true } }],
  ['a NetworkPolicy with no clients', { networkPolicy: { enabled: true, clients: [] } }],
  ['a proxy', { proxy: { enabled: true }, networkPolicy: { enabled: true } }],
  ["a proxy that goes by the members' values", { ...EVERYTHING, proxy: { enabled: true }, settings: SHARED }],
  ['a proxy with no members', { proxy: { enabled: true }, replicas: 0 }],
  ['a proxy that is off', { proxy: { replicas: 3 } }],
])('%s', (_name, values) => {
  expect(ofOperator(values)).toEqual(ofChart(values));
});

test('a restore source is what the chart makes of settings and a mount', () => {
  const at = '2026-03-01T14:05:00Z';
  expect(ofOperator({ restore: { existingClaim: 'old', group: 'orders', at, from: 'id' } })).toEqual({
    ...ofChart({
      settings: { restoreUrl: 'file:///restore', restoreGroup: 'orders', restoreAt: at, restoreFrom: 'id' },
    }),
    'StatefulSet cache': expect.anything(),
  });
  const { volumes, containers } = ofOperator({ restore: { existingClaim: 'old', group: 'orders' } })[
    'StatefulSet cache'
  ].spec.template.spec;
  expect(volumes).toContainEqual({ name: 'restore', persistentVolumeClaim: { claimName: 'old' } });
  expect(containers[1].volumeMounts).toContainEqual({ name: 'restore', mountPath: '/restore', readOnly: true });
});

test('a standby source is what the chart makes of settings and variables', () => {
  const url = 'sentinel://a:26379,b:26379/redis';
  const from = (name, key) => ({ name, valueFrom: { secretKeyRef: { name: 'old', key } } });
  expect(ofOperator({ standby: { url, user: 'follower', existingSecret: 'old', sentinelSecretKey: 'other' } })).toEqual(
    ofChart({
      settings: { standbyOf: url, standbyUser: 'follower' },
      extraEnv: [from('AUTOPILOT_STANDBY_PASSWORD', 'password'), from('AUTOPILOT_STANDBY_SENTINEL_PASSWORD', 'other')],
    }),
  );
});

test('a new value of the chart needs a field, and a place in these tests', () => {
  const { podMonitor, ...values } = parse(readFileSync(join(ROOT, 'charts/redis-autopilot/values.yaml'), 'utf8'));
  expect(podMonitor).toBeDefined();
  expect(Object.keys(EVERYTHING).sort()).toEqual(Object.keys(values).sort());
  expect(Object.keys(EVERYTHING.proxy).sort()).toEqual(Object.keys(values.proxy).sort());
  expect(specSchema.parse(EVERYTHING)).toMatchObject(EVERYTHING);
});
