// What the chart renders and refuses. test/e2e runs it on a cluster.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { hookSettings } from '../../src/config/sections/hooks.ts';
import { allSettings } from '../../src/config/schema.ts';
import { objectsOf, render, ROOT } from './render.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');

test('the chart carries the version of the package', () => {
  expect(parse(read('charts/redis-autopilot/Chart.yaml')).appVersion).toBe(JSON.parse(read('package.json')).version);
});

test('the plain manifests grant what the chart grants', () => {
  const plain = objectsOf(read('examples/kubernetes/common.yaml')).find(({ kind }) => kind === 'Role');
  expect(render({}, 'redis').find('Role').rules).toEqual(plain.rules);
});

test("Redis's container is the given image, with no token, and no probe that asks Redis", () => {
  const { spec } = render({ redis: { image: 'valkey/valkey:9' } }).template;
  const redis = spec.containers.find(({ name }) => name === 'redis');
  expect(redis.image).toBe('valkey/valkey:9');
  expect(Object.keys(redis).filter((key) => /Probe$|^command$/.test(key))).toEqual(['livenessProbe']);
  expect(redis.livenessProbe.exec.command.at(-1)).toMatch(/^\[ ! \S+restart-redis -nt \S+ \]$/);
  expect(redis.volumeMounts.map(({ name }) => name)).toEqual(['data', 'redis-restart']);
  expect(spec.automountServiceAccountToken).toBe(false);
});

test('pods restart for new settings, and not for a new size', () => {
  const { template } = render();
  expect(render({ replicas: 5 }).template).toEqual(template);
  for (const values of [
    { settings: { strict: true } },
    { hooks: { preStop: 'true' } },
    { redis: { config: 'hz 20' } },
  ]) {
    expect(render(values).template).not.toEqual(template);
  }
});

test("users' text arrives as it was written", () => {
  const text = ` it's "odd": {{ .Release }} #\n---\n$1 é`;
  const values = { auth: { password: text }, hooks: { onChange: text }, redis: { config: text } };
  const { find, template } = render({ ...values, podAnnotations: { note: text }, settings: { backupKeep: 1000000 } });
  expect(Buffer.from(find('Secret', 'cache').data.password, 'base64').toString()).toBe(text);
  expect(parse(find('ConfigMap').data['autopilot.yaml'])).toEqual({ hooks: values.hooks, backupKeep: 1000000 });
  expect(find('ConfigMap').data['redis.conf']).toBe(`appendonly yes\n${text}\n`);
  expect(template.metadata.annotations.note).toBe(text);
});

test('every hook of the agent can be given', () => {
  const hooks = Object.fromEntries(Object.keys(hookSettings).map((name) => [name, 'exit 0']));
  expect(parse(render({ hooks }).find('ConfigMap').data['autopilot.yaml'])).toEqual({ hooks });
});

test('a release may have a name that YAML reads as a boolean', () => {
  const { objects } = render({ podMonitor: { enabled: true }, networkPolicy: { enabled: true } }, 'no');
  expect(JSON.stringify(objects)).not.toMatch(/([nN]ame|group|instance|value)":false/);
});

test('an existing Secret is used, and none is made', () => {
  const { find, template } = render({ auth: { existingSecret: 'mine', existingSecretKey: 'word' } });
  expect(find('Secret', 'cache')).toBeUndefined();
  const { secret } = template.spec.volumes.find(({ name }) => name === 'auth');
  expect(secret).toEqual({ secretName: 'mine' });
  const variable = { name: 'AUTOPILOT_REDIS_PASSWORD_FILE', value: '/etc/redis-autopilot/auth/word' };
  expect(template.spec.containers[1].env).toContainEqual(variable);
});

test('backup values become settings, and their credentials reach the agent only', () => {
  const backup = { url: 's3://bucket/prod', maxAge: '7d', keep: 5, continuous: true, existingSecret: 'aws' };
  const { find, template } = render({ backup });
  expect(parse(find('ConfigMap').data['autopilot.yaml'])).toEqual({
    backupUrl: 's3://bucket/prod',
    backupMaxAge: '7d',
    backupKeep: 5,
    backupContinuous: true,
  });
  const { initContainers, containers } = template.spec;
  const holders = [...initContainers, ...containers].filter(({ envFrom }) => envFrom?.[0].secretRef.name === 'aws');
  expect(holders.map(({ name }) => name)).toEqual(['prestart', 'autopilot']);
});

test('members prefer to spread, unless told otherwise', () => {
  const terms = render().template.spec.affinity.podAntiAffinity.preferredDuringSchedulingIgnoredDuringExecution;
  const keys = terms.map(({ podAffinityTerm }) => podAffinityTerm.topologyKey);
  expect(keys).toEqual(['kubernetes.io/hostname', 'topology.kubernetes.io/zone']);

  const scheduling = { affinity: { nodeAffinity: {} }, nodeSelector: { disk: 'ssd' }, priorityClassName: 'high' };
  expect(render(scheduling).template.spec).toEqual(expect.objectContaining(scheduling));
});

test('a NetworkPolicy with no clients admits only the members', () => {
  const { find, template } = render({ networkPolicy: { enabled: true, clients: [] } });
  const { ingress } = find('NetworkPolicy').spec;
  expect(ingress).toHaveLength(1);
  expect(template.metadata.labels).toMatchObject(ingress[0].from[0].podSelector.matchLabels);
});

test('the PodMonitor selects the pods and names a port of theirs', () => {
  const { find, template } = render({ podMonitor: { enabled: true, labels: { release: 'prometheus' } } });
  const { metadata, spec } = find('PodMonitor');
  expect(metadata.labels.release).toBe('prometheus');
  expect(template.metadata.labels).toMatchObject(spec.selector.matchLabels);
  const ports = template.spec.containers.flatMap((container) => container.ports);
  expect(ports).toContainEqual({ name: spec.podMetricsEndpoints[0].port, containerPort: 8008 });
});

describe('mistakes are refused', () => {
  test.each([
    [{ replicaCount: 3 }, /replicaCount/],
    [{ replicas: -1 }, /replicas/],
    [{ mode: 'Sidecar' }, /mode/],
    [{ image: { repository: 'redis' } }, /image/],
    [{ persistence: { size: '8GB' } }, /size/],
    [{ hooks: { onchange: 'true' } }, /onchange/],
    [{ auth: { password: 'a', existingSecret: 'b' } }, /Keep one/],
    [{ tls: { authClients: true } }, /needs certificates/],
    [{ backup: { url: 'bucket/prefix' } }, /url/],
    [{ backup: { url: 's3://bucket', existingClaim: 'backups' } }, /Keep one/],
    [{ backup: { continuous: true }, persistence: { enabled: false } }, /needs the AOF/],
    [{ settings: { redis_port: 7000 } }, /The chart sets settings.redis_port itself/],
    [{ settings: { redisPassword: 'a' } }, /Use auth/],
    [{ redis: { config: 'hz 10\r\n RequirePass a' } }, /redis.config may not set/],
    [{ podLabels: { 'redis-autopilot/group': 'other' } }, /Remove it from podLabels/],
    [{ proxy: { podLabels: { 'redis-autopilot/group': 'cache' } } }, /Remove it from proxy.podLabels/],
    [{ proxy: { replicas: 0 } }, /replicas/],
    [{ proxy: { maxWait: 'long' } }, /maxWait/],
    [{ settings: { proxyDurable: false } }, /Use proxy.durable/],
  ])('%j', (values, message) => {
    expect(() => render(values)).toThrow(message);
  });

  test.each(allSettings.filter(({ secret }) => secret))('settings.$key, which the ConfigMap would show', ({ key }) => {
    expect(() => render({ settings: { [key]: 'a' } })).toThrow(`settings.${key} is not allowed. Use `);
  });

  test('a release name that cannot name a Service', () => {
    expect(() => render({}, '1st')).toThrow('Start it with a letter');
  });
});
