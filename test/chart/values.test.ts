// The values that every Redis chart has, under their usual names.
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { parse } from 'yaml';
import { parseUser } from '../../src/config/sections/users.ts';
import { DEFAULT_REDIS_IMAGE } from '../../src/operator/resource/images.ts';
import { parentChart } from './parent.ts';
import { podsIn, render, ROOT, textsOf } from './render.ts';

const ALL_ON = {
  proxy: { enabled: true },
  networkPolicy: { enabled: true },
  podMonitor: { enabled: true },
  metrics: {
    enabled: true,
    serviceMonitor: { enabled: true },
    prometheusRule: { enabled: true },
    dashboard: { enabled: true },
  },
};

const namesOf = (objects) => objects.map(({ kind, metadata }) => `${kind} ${metadata.name}`);
const containersOf = ({ spec }) => [...(spec.initContainers ?? []), ...spec.containers];

test.each([
  [{ nameOverride: 'redis' }, 'cache', 'cache-redis'],
  [{ nameOverride: 'redis' }, 'my-redis', 'my-redis'],
  [{ nameOverride: 'redis', fullnameOverride: 'orders' }, '1st.release', 'orders'],
])('%j names every object of the release %s as %s would', (values, release, name) => {
  const comparable = ({ objects }) =>
    JSON.stringify(objects, (key, value) => (/^app.kubernetes.io\/(name|instance)$/.test(key) ? undefined : value));
  const given = { ...ALL_ON, auth: { password: 'a' } };
  expect(comparable(render({ ...given, ...values }, release))).toBe(comparable(render(given, name)));
});

test('common labels and annotations are on every object, and in nothing that cannot change', () => {
  const common = { commonLabels: { team: 'yes' }, commonAnnotations: { owner: '1' } };
  const { objects, find } = render({ ...ALL_ON, ...common });
  for (const { metadata } of objects)
    expect(metadata).toMatchObject({ labels: { team: 'yes' }, annotations: { owner: '1' } });
  expect(podsIn(objects).map(({ metadata }) => metadata.labels.team)).toEqual(['yes', 'yes', 'yes']);
  const { selector, volumeClaimTemplates } = find('StatefulSet').spec;
  expect(JSON.stringify([selector, volumeClaimTemplates, find('Deployment').spec.selector])).not.toMatch(/team|owner/);
});

test('the global registry and pull secrets reach every pod', () => {
  const global = { imageRegistry: 'mirror.example.com/hub', imagePullSecrets: ['one', { name: 'two' }], other: 1 };
  const values = { image: 'example.com:5000/team/agent:1', redis: { image: 'valkey/valkey:9.0.1' } };
  const pods = podsIn(render({ ...ALL_ON, ...values, global, imagePullSecrets: [{ name: 'one' }] }).objects);
  const images = new Set(pods.flatMap(containersOf).map(({ image }) => image.replace(/:[^:]*$/, '')));
  expect([...images].sort()).toEqual(
    ['oliver006/redis_exporter', 'team/agent', 'valkey/valkey'].map((name) => `mirror.example.com/hub/${name}`),
  );
  for (const { spec } of pods) expect(spec.imagePullSecrets).toEqual([{ name: 'one' }, { name: 'two' }]);
});

test("a user's init containers run first, and sidecars get no token", () => {
  const [first, logs] = [
    { name: 'first', image: 'a' },
    { name: 'logs', image: 'b', args: ['{{ .Release }}'] },
  ];
  const { spec } = render({ initContainers: [first], sidecars: [logs] }).template;
  expect(spec.initContainers).toMatchObject([first, { name: 'prestart' }]);
  expect(spec.containers.at(-1)).toEqual(logs);
  expect(spec.automountServiceAccountToken).toBe(false);
});

test('nulls and globals that the released chart took mean the same', () => {
  const extraEnv = [{ name: 'EMPTY', value: null }];
  const { find, template } = render({
    extraEnv,
    podDisruptionBudget: { enabled: null },
    global: { imagePullSecrets: 'one' },
  });
  expect(find('PodDisruptionBudget')).toBeUndefined();
  expect(template.spec.containers[1].env).toContainEqual(extraEnv[0]);
  expect(template.spec.imagePullSecrets).toEqual([{ name: 'one' }]);
});

test('extraDeploy takes objects and texts, as templates', () => {
  const object = { apiVersion: 'v1', kind: 'Secret', metadata: { name: '{{ include "autopilot.name" . }}-users' } };
  const text = 'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: {{ .Release.Name }}-{{ .Values.replicas }} }';
  const { objects } = render({ fullnameOverride: 'orders', extraDeploy: [object, text] });
  expect(namesOf(objects)).toEqual(expect.arrayContaining(['Secret orders-users', 'ConfigMap cache-3']));
});

test("the primary's Service takes a type and annotations, and keeps a type that was patched in otherwise", () => {
  const service = { type: 'LoadBalancer', annotations: { internal: 'true' }, nodePort: 30001 };
  expect(render({ service }).find('Service', 'cache-primary')).toMatchObject({
    metadata: { annotations: service.annotations },
    spec: { type: 'LoadBalancer', ports: [{ nodePort: 30001 }] },
  });
  expect(render().find('Service', 'cache-primary').spec).not.toHaveProperty('type');
});

test('with auth off, nothing refers to a password', () => {
  const { objects, find } = render({
    proxy: { enabled: true },
    auth: { enabled: false, existingSecret: 'of-production' },
  });
  expect(JSON.stringify(objects)).not.toMatch(/PASSWORD|REDISCLI_AUTH|of-production|"auth"/);
  expect(find('Secret', 'cache')).toBeUndefined();
});

test('an account and a Role of your own', () => {
  const kinds = ({ objects }) => objects.map(({ kind }) => kind).filter((kind) => /Role|Account/.test(kind));
  const bound = render({ serviceAccount: { create: false, name: 'mine' } });
  expect(kinds(bound)).toEqual(['Role', 'RoleBinding']);
  expect(bound.find('RoleBinding').subjects).toMatchObject([{ name: 'mine' }]);
  expect(bound.template.spec.serviceAccountName).toBe('mine');
  expect(kinds(render({ rbac: { create: false } }))).toEqual(['ServiceAccount']);
});

test('users change no pod, and the agent can read their file', () => {
  const users = { app: { rules: '~app:* +@all' }, 'on.call': { rules: '+ping', passwordFile: '/vault/word' } };
  const { find, template } = render({ auth: { users } });
  expect(template).toEqual(render().template);
  const declared = Object.entries(parse(find('ConfigMap').data['users.yaml']));
  expect(declared.map(([name, entry]) => parseUser(name, entry, (text) => text))).toMatchObject([
    { rules: ['~app:*', '+@all'], passwordFile: '/etc/redis-autopilot/users/cache-users/app' },
    { rules: ['+ping'], passwordFile: '/vault/word' },
  ]);
});

describe('the Secret for applications', () => {
  const secretOf = (values) => textsOf(render(values).find('Secret', 'cache-connection'));

  test('has the generated password', () => {
    const { find } = render();
    const { password } = textsOf(find('Secret', 'cache'));
    const host = 'cache-primary.default.svc';
    const uri = `redis://default:${password}@${host}:6379`;
    expect(textsOf(find('Secret', 'cache-connection'))).toEqual({ type: 'redis', host, port: '6379', password, uri });
  });

  test('leads to the proxy, with TLS and any password', () => {
    const password = 'p@ss w:rd/+#?%é';
    const { uri } = secretOf({ auth: { password }, proxy: { enabled: true }, tls: { existingSecret: 'tls' } });
    const url = new URL(uri);
    expect([url.protocol, decodeURIComponent(url.password), url.host]).toEqual([
      'rediss:',
      password,
      'cache-proxy.default.svc:6379',
    ]);
  });

  test('copies no password from an existing Secret', () => {
    const secret = secretOf({ auth: { existingSecret: 'mine' } });
    expect([secret.uri, secret.password]).toEqual(['redis://cache-primary.default.svc:6379', undefined]);
  });
});

describe('as a subchart', () => {
  const kinds = ['ServiceAccount', 'Service', 'ConfigMap', 'Secret'];
  const aliased = (...names) => names.map((alias) => ({ alias, condition: `${alias}.enabled` }));
  const expectNoCollision = ({ objects }) => expect(namesOf(objects)).toEqual([...new Set(namesOf(objects))]);

  test('twice under aliases, it collides with nothing and selects only its own pods', () => {
    const parent = parentChart(aliased('shop', 'Job_queue', 'unused'), { kinds });
    // Helm renders a file this deep before those of the subcharts.
    mkdirSync(join(parent, 'templates/a/b/c'), { recursive: true });
    writeFileSync(
      join(parent, 'templates/a/b/c/use.yaml'),
      'apiVersion: v1\nkind: ConfigMap\nmetadata: { name: for-{{ include "autopilot.name" .Subcharts.Job_queue }} }',
    );
    const rendered = render(
      { shop: ALL_ON, Job_queue: { ...ALL_ON, enabled: true }, unused: { enabled: false } },
      'shop',
      parent,
    );
    expectNoCollision(rendered);
    const { objects } = rendered;
    const sets = objects.filter(({ kind }) => kind === 'StatefulSet');
    expect(namesOf(sets).sort()).toEqual(['StatefulSet shop-job-queue', 'StatefulSet shop-shop']);
    expect(namesOf(objects)).toContain('ConfigMap for-shop-job-queue');
    for (const { metadata, spec } of objects.filter((each) => each.spec?.selector ?? each.spec?.podSelector)) {
      const selector = spec.podSelector ?? spec.selector;
      const labels = Object.entries(selector.matchLabels ?? selector);
      const selected = sets.filter((set) =>
        labels.every(([key, value]) => set.spec.template.metadata.labels[key] === value),
      );
      for (const set of selected) expect(metadata.name).toContain(set.metadata.name);
    }
  });

  test('with `enabled`, it collides with nothing', () => {
    const rendered = render({ 'redis-autopilot': { enabled: true } }, 'shop', parentChart([{}], { kinds }));
    expectNoCollision(rendered);
    expect(rendered.find('StatefulSet').metadata.name).toBe('shop-redis-autopilot');
  });

  test("as the released chart could be used, it keeps the group's name but leaves the parent's account", () => {
    const rendered = render({}, 'shop', parentChart([{}], { kinds: ['ServiceAccount', 'Service'] }));
    expectNoCollision(rendered);
    expect(rendered.find('StatefulSet').metadata.name).toBe('shop');
    expect(rendered.find('RoleBinding').subjects).toMatchObject([{ name: 'shop-redis-autopilot' }]);
  });

  test('two groups of one name are refused', () => {
    const same = { fullnameOverride: 'redis' };
    expect(() => render({ a: same, b: same }, 'shop', parentChart(aliased('a', 'b')))).toThrow(
      'Two charts of this release',
    );
  });
});

test.each([
  [{ fullnameOverride: 'Orders' }, /Start it with a letter/],
  [{ commonLabels: { 'app.kubernetes.io/name': 'mine' } }, /Remove it from commonLabels/],
  [{ serviceAccount: { create: false } }, /give serviceAccount.name/],
  [{ redis: { maxmemoryPercent: 60 } }, /needs redis.resources.limits.memory/],
  [{ auth: { users: { default: { rules: '+@all' } } } }, /cannot have a user "default"/],
  [{ auth: { users: { app: { rules: '+@all >secret' } } } }, /^(?!.*>secret).*may hold no password/s],
  [{ auth: { users: { app: {} } } }, /rules/],
  [
    { metrics: { prometheusRule: { rules: [{ expr: 'up{job="{{ .Release.Name }}"}' }] } } },
    /not rendered as templates/,
  ],
  [{ service: { type: 'Headless' } }, /type/],
])('%j is refused', (values, message) => {
  expect(() => render(values)).toThrow(message);
});

test("the manual's examples render, and name the default Redis", () => {
  const manual = ['values', 'gitops'].map((page) => readFileSync(join(ROOT, `docs/${page}.md`), 'utf8')).join('');
  // A block that begins with a comment is from another kind of file.
  const examples = [...manual.matchAll(/```yaml\n([^#].*?)```/gs)].map(([, text]) => parse(text));
  expect(examples).toHaveLength(4);
  for (const values of examples) expect(render(values).template).toBeDefined();
  expect(new Set(manual.match(/redis:\d+\.[\d.]+/g))).toEqual(new Set([DEFAULT_REDIS_IMAGE]));
});
