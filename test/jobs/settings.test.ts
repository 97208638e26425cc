import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import * as z from 'zod';
import { loadSettings } from '../../src/config/load.ts';
import { mergeSettings } from '../../src/config/merge.ts';
import { showSettings } from '../../src/config/show.ts';
import { refusal, scratchFile } from '../support/scratch.ts';

const fromFile = (content, env = {}) => loadSettings({ config: scratchFile('app.yaml', content) }, env);
const schema = z.fromJSONSchema(JSON.parse(readFileSync('docs/config.schema.json', 'utf8')));
const fitsSchema = (content) => schema.safeParse(parse(content)).success;

test('jobs come from the file, or as JSON from a variable', () => {
  const env = { AUTOPILOT_COPROCESSES: '{"exporter": {"command": ["run", 1], "max_restarts": 2}}' };
  expect(fromFile('tasks:\n  tidy: {command: a, Interval: 2 s, role: Primary}', env)).toMatchObject({
    tasks: { tidy: { command: 'a', intervalMs: 2000, role: 'primary' } },
    coprocesses: { exporter: { command: ['run', '1'], restart: 'always', maxRestarts: 2 } },
  });
});

test.each([
  ['tasks: [{name: a, command: b}]', /a name for each command/],
  ['tasks: {a: {command: b, frequency: 1s}}', /for "a" .*not "frequency"/],
  ['tasks: {a: {command: b, interval: 5}}', /for "a" for its interval .*ambiguous/],
  ['sensors: {"a b": c}', /letters, digits/],
  ['sensors: {a-b: c, a_b: c}', /differ in more/],
  ['store: file:///tmp/x\nwatches: {app: b}', /line 2 .*knows no services/],
  ['store: kubernetes\nwatches: {app: {command: b, tag: blue}}', /line 2 .*works only on Consul/],
  ['store: consul\nwatches: {app: {command: b, namespace: shop}}', /line 2 .*works only on Kubernetes/],
])('refuses %s', async (content, message) => {
  expect(await refusal(() => fromFile(content))).toMatch(message);
});

test('refuses more jobs than its limit', async () => {
  const tasks = Object.fromEntries(Array.from({ length: 101 }, (_, index) => [`t${index}`, 'a']));
  expect(await refusal(() => fromFile(JSON.stringify({ tasks })))).toContain('at most 100');
});

test.each(['settings', 'hooks', 'jobs', 'migrating'])('the examples in docs/%s.md load, and fit the schema', (page) => {
  const examples = [...readFileSync(`docs/${page}.md`, 'utf8').matchAll(/^```yaml\n(.*?)^```/gms)];
  expect(examples).not.toEqual([]);
  for (const [, example] of examples) {
    expect(fitsSchema(example), example).toBe(true);
    expect(fromFile(example, { AUTOPILOT_REDIS_PASSWORD: 'a' }).warnings).toEqual([]);
  }
});

test('the schema takes variables, and refuses what the loader refuses', () => {
  expect(fitsSchema('redisPort: ${PORT:-1}\nstrict: yes\nmaxLag: 1m 30 s\nx-own: 1')).toBe(true);
  const wrong = ['maxLag: 5', 'redisPort: 70000', 'logLevel: loud', 'hooks: {helth: a}', 'tasks: {a: {interval: 1s}}'];
  expect(wrong.filter(fitsSchema)).toEqual([]);
});

test('a reload checks new values against the old ones that stay', async () => {
  const reload = () => mergeSettings(fromFile(''), fromFile('failureTimeout: 25s\nstopTimeout: 1m'));
  expect(await refusal(reload)).toMatch(/stopTimeout \(20s/);
});

test("a secret's file that has new content needs no restart, but a new secret in the settings does", () => {
  const env = { AUTOPILOT_REDIS_PASSWORD_FILE: scratchFile('password', 'new') };
  const wanted = fromFile('', env);
  expect(mergeSettings({ ...wanted, redisPassword: 'old', secret: 'old' }, wanted).needRestart).toEqual([]);
  expect(mergeSettings(fromFile('redisPassword: a'), fromFile('redisPassword: b')).needRestart).toEqual([
    'redisPassword',
  ]);
});

test("a secret's file is still followed after its line has moved", () => {
  const line = `redisPasswordFile: ${scratchFile('password', 'new')}`;
  const moved = fromFile(`priority: 1\n${line}`);
  const { settings } = mergeSettings({ ...fromFile(line), redisPassword: 'old', secret: 'old' }, moved);
  expect(settings.sources.redisPassword).toEqual(moved.sources.redisPassword);
  expect(mergeSettings(settings, moved).needRestart).toEqual([]);
});

test('shown settings hold no secret', () => {
  const settings = fromFile('secret: hunter2\ntasks: {a: "curl https://me:hunter3@b?token=hunter4 hunter2"}');
  const shown = showSettings(settings);
  expect(JSON.stringify(shown)).not.toContain('hunter');
  expect(shown.find(({ key }) => key === 'tasks').value.a).toMatchObject({ interval: '1m' });
});
