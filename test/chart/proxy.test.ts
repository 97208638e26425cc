// What `proxy.enabled` renders. test/operator/parity.test.ts holds the operator to the same.
import { expect, test } from 'vitest';
import { loadSettings } from '../../src/config/load.ts';
import { scratchFile } from '../support/scratch.ts';
import { render } from './render.ts';

const proxy = { enabled: true };
const GUARDED = { networkPolicy: { enabled: true }, podMonitor: { enabled: true } };

const podOf = (values) => render({ proxy, ...values }).find('Deployment').spec.template;
const matches = (selector, { metadata }) =>
  Object.entries(selector).every(([key, value]) => metadata.labels[key] === value);

function settingsOf(values) {
  const text = render(values).find('ConfigMap').data['proxy.yaml'];
  return loadSettings({ config: scratchFile('proxy.yaml', text) }, {});
}

test("turning it on changes nothing of the members', and no object selects both kinds of pod", () => {
  const { objects, find, template } = render({ ...GUARDED, proxy });
  const isOfProxy = ({ metadata }) => metadata.name === 'cache-proxy';
  const lasting = (all) => all.filter(({ kind }) => !['Secret', 'ConfigMap', 'Pod'].includes(kind));
  expect(lasting(objects.filter((each) => !isOfProxy(each)))).toEqual(lasting(render(GUARDED).objects));
  expect(
    objects
      .filter(isOfProxy)
      .map(({ kind }) => kind)
      .sort(),
  ).toEqual(['Deployment', 'NetworkPolicy', 'PodDisruptionBudget', 'PodMonitor', 'Service']);

  const pod = find('Deployment').spec.template;
  // An agent adds this label to its pod.
  for (const { metadata } of [template, pod]) metadata.labels['redis-autopilot/readable'] = 'true';
  for (const object of objects) {
    const selector = object.spec?.podSelector ?? object.spec?.selector;
    if (!selector) continue;
    const selected = [template, pod].filter((each) => matches(selector.matchLabels ?? selector, each));
    expect(selected, `${object.kind} ${object.metadata.name}`).toEqual([isOfProxy(object) ? pod : template]);
  }
});

test("the members' NetworkPolicy admits the proxy to every port, though it admits no client", () => {
  const { objects, find } = render({ proxy, networkPolicy: { enabled: true, clients: [] } });
  const policy = objects.find(({ kind, metadata }) => kind === 'NetworkPolicy' && metadata.name === 'cache');
  const [{ from, ports }] = policy.spec.ingress;
  expect(from.some(({ podSelector }) => matches(podSelector.matchLabels, find('Deployment').spec.template))).toBe(true);
  expect(ports).toBeUndefined();
});

test('it has the credentials of the members, and neither their token nor their data', () => {
  const values = {
    tls: { existingSecret: 'certificate', authClients: true },
    backup: { existingClaim: 'backups', existingSecret: 'aws' },
    settings: { 'tls-server-name': 'redis.example.com' },
    extraEnv: [{ name: 'AUTOPILOT_SECRET_FILE', value: '/secret/value' }],
    extraVolumes: [{ name: 'secret', secret: { secretName: 'secret' } }],
    extraVolumeMounts: [
      { name: 'secret', mountPath: '/secret' },
      { name: 'data', mountPath: '/tmp' },
    ],
  };
  const { automountServiceAccountToken, volumes, containers } = podOf(values).spec;
  expect(automountServiceAccountToken).toBe(false);
  for (const list of [volumes, containers[0].volumeMounts])
    expect(list.map(({ name }) => name)).toEqual(['config', 'auth', 'tls', 'secret']);
  expect(containers[0].env).toContainEqual(values.extraEnv[0]);
  expect(containers[0].envFrom).toBeUndefined();
  expect(settingsOf({ ...values, proxy })).toMatchObject({
    tlsDir: '/etc/redis-autopilot/tls',
    tlsAuthClients: true,
    tlsServerName: 'redis.example.com',
  });
});

test("its values become settings, and it restarts for those but not for the members' own", () => {
  const tuned = { proxy: { ...proxy, durable: false, maxWait: '1m', maxClients: 1000000 } };
  expect(settingsOf(tuned)).toMatchObject({ proxyDurable: false, proxyMaxWaitMs: 60_000, proxyMaxClients: 1000000 });
  const pod = podOf();
  expect(podOf(tuned)).not.toEqual(pod);
  const ofMembers = {
    replicas: 5,
    settings: { failureTimeout: '1s' },
    hooks: { preStop: 'true' },
    redis: { config: 'hz 20', image: 'valkey/valkey:9' },
  };
  expect(podOf(ofMembers)).toEqual(pod);
});

test('values that are absent, as after `helm upgrade --reuse-values`, give no proxy or a durable one of two copies', () => {
  expect(render({ proxy: null }).find('Deployment')).toBeUndefined();
  const bare = { proxy: { ...proxy, replicas: null, durable: null, service: null, resources: null, extraEnv: null } };
  expect(render(bare).find('Deployment').spec.replicas).toBe(2);
  expect(settingsOf(bare).proxyDurable).toBe(true);
});
