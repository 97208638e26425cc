import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { BITNAMI_KEYS } from '../../scripts/docs/bitnami.ts';
import { loadSettings } from '../../src/config/load.ts';
import { scratchFile } from '../support/scratch.ts';
import { render, ROOT } from './render.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const page = read('docs/bitnami.md');
const rows = parse(read(BITNAMI_KEYS));
const schema = JSON.parse(read('charts/redis-autopilot/values.schema.json'));
const defaults = parse(read('charts/redis-autopilot/values.yaml'));
const settingsSchema = JSON.parse(read('docs/config.schema.json'));

function refusalOf(values) {
  try {
    render(values);
  } catch (error) {
    return error.message;
  }
  throw new Error('Expected a refusal.');
}

test("a values file of Bitnami's gets one refusal, with advice for each of its keys and none for ours", () => {
  const message = refusalOf({
    global: { redis: { password: 'hunter2' }, security: { allowInsecureImages: true } },
    image: { repository: 'bitnamilegacy/redis', tag: '8.2.1' },
    auth: { enabled: true, existingSecret: 'redis', existingSecretPasswordKey: 'redis-password' },
    master: { persistence: { size: '20Gi', subPath: 'data' }, minReadySeconds: 5 },
    replica: { replicaCount: 2, persistence: { size: '20Gi' } },
    sentinel: { enabled: true, quorum: 2 },
    metrics: { enabled: true, image: { repository: 'bitnamilegacy/redis-exporter' } },
  });
  expect(message).toContain('docs/bitnami.md');
  expect(message).toContain('- auth.existingSecretPasswordKey: Use auth.existingSecretKey.');
  expect(message).not.toContain('hunter2');
  expect(message.match(/(?<=^- ).*?(?=: )/gm)).toEqual([
    'replica.replicaCount',
    'image.repository, image.tag',
    'auth.existingSecretPasswordKey',
    'global.redis.password',
    'master.persistence.size, replica.persistence.size',
    'master.persistence.subPath',
    'sentinel.enabled',
    'sentinel.quorum',
    'metrics.image.repository',
    'master.minReadySeconds',
  ]);
});

test('every key of the table gets past the schema, to its advice', () => {
  const pathOf = (key) => key.replace('*', 'other');
  const values = {};
  for (const path of rows.flatMap(({ keys }) => keys.map(pathOf))) {
    const names = path.split('.');
    names.slice(0, -1).reduce((parent, name) => (parent[name] ??= {}), values)[names.at(-1)] = 'x';
  }
  expect(refusalOf(values).match(/^- .*/gm)).toEqual(
    rows.map(({ keys, advice }) => `- ${keys.map(pathOf).sort().join(', ')}: ${advice.replaceAll('`', '')}`),
  );
});

test('what the schema lets through is refused even when empty', () => {
  for (const values of [{ master: {} }, { replica: { persistence: {} } }, { sentinel: false }]) {
    expect(refusalOf(values)).toContain("Bitnami's Redis chart");
  }
});

test("globals that a parent chart sets for Bitnami's other charts are no reason to refuse", () => {
  const global = { defaultStorageClass: 'fast', redis: { password: 'x' }, security: { allowInsecureImages: true } };
  expect(render({ global }).find('StatefulSet').metadata.name).toBe('cache');
});

test('every value of ours that the page or the advice names exists', () => {
  const exists = (path) => {
    const [first, ...rest] = path.split('.');
    // The schema leaves `global` open, since other charts share it.
    if (first === 'global') return rest.reduce((parent, name) => parent?.[name], defaults.global) !== undefined;
    const [top, names] = first === 'settings' ? [settingsSchema, rest] : [schema, [first, ...rest]];
    const found = names.reduce((parent, name) => parent?.properties?.[name], top);
    return found !== undefined && !found.deprecated;
  };
  const quoted = (text) => [...text.matchAll(/`([a-z][\w.]*)`/g)].map(([, name]) => name);
  const prose = page.replace(/^```[^]*?^```/gm, '').replace(/^\| Bitnami's value[^]*?\n\n/m, '');
  const names = [
    ...rows.flatMap(({ advice }) => quoted(advice)),
    // Of the page's other words in code, a value is one with a dot or a capital that is no file's name.
    ...quoted(prose).filter((name) => /[.A-Z]/.test(name) && !/\.(yaml|crt)$/.test(name)),
    ...rows.find(({ advice }) => advice.includes('top level')).keys.map((key) => key.replace('master.', '')),
  ];
  expect(names).toEqual(expect.arrayContaining(['rbac.create', 'settings.standbyOf', 'sidecars', 'podLabels']));
  expect(names.filter((name) => !exists(name))).toEqual([]);
});

test("the page's examples render, the agent takes their settings, and the old Services select the members", () => {
  const [plain, sentinel, ...services] = [...page.matchAll(/^```yaml\n([^]*?)^```/gm)].map(([, text]) => parse(text));
  for (const [values, kept] of [
    [plain, services[0]],
    [{ ...plain, ...sentinel }, services[1]],
  ]) {
    const { objects, template } = render({ ...values, ...kept });
    const { data } = objects.find(({ kind, metadata }) => kind === 'ConfigMap' && metadata.name === 'cache');
    const config = scratchFile('autopilot.yaml', data['autopilot.yaml']);
    expect(loadSettings({ config }, { AUTOPILOT_STORE: 'kubernetes' })).toMatchObject(values.settings);

    const { selector } = objects.find(({ metadata }) => metadata.name.startsWith('old-redis')).spec;
    expect({ ...template.metadata.labels, 'redis-autopilot/role': 'primary' }).toMatchObject(selector);
  }
});
