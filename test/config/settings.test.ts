import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { changeVariables } from '../../src/features/user-commands/hooks/environment.ts';
import { addSettingFlags } from '../../src/config/flags.ts';
import { loadSettings } from '../../src/config/load.ts';
import { allSettings } from '../../src/config/schema.ts';
import { refusal, scratchFile } from '../support/scratch.ts';

const load = (args, env = {}) => loadSettings(addSettingFlags(new Command()).parse(args, { from: 'user' }).opts(), env);
const fromFile = (content, env = {}) => load(['--config', scratchFile('app.yaml', content)], env);

test('defaults', () => {
  expect(load([])).toMatchObject({ store: undefined, group: 'redis', busyTimeoutMs: 10_000, secret: '', peers: [] });
  expect(load([], { KUBERNETES_SERVICE_HOST: '10.0.0.1' }).store).toBe('kubernetes');
});

test('a flag wins over a variable, which wins over the file, and each source is remembered', () => {
  const file = scratchFile('app.yaml', 'group: a\nname: a\npriority: 1\nstrict: true');
  const env = { AUTOPILOT_CONFIG: file, AUTOPILOT_GROUP: 'b', AUTOPILOT_NAME: 'b', AUTOPILOT_PRIORITY: '' };
  expect(load(['--group', 'c', '--no-strict'], env)).toMatchObject({
    group: 'c',
    name: 'b',
    priority: 1,
    strict: false,
    sources: { group: { where: '--group' }, name: { where: 'AUTOPILOT_NAME' }, priority: { where: `${file} line 3` } },
  });
});

test('names are unique, and none is a variable that hooks are given', () => {
  const names = [...allSettings.map(({ variable }) => variable), ...Object.keys(changeVariables(null, ''))];
  expect(new Set(names).size).toBe(names.length);
});

test('the reference is current', async () => {
  await expect(promisify(execFile)(process.execPath, ['scripts/generate-docs.js', '--check'])).resolves.toBeDefined();
});

test("Kubernetes's Service variables are ignored, and a misspelt one is pointed out", () => {
  const links = { AUTOPILOT_REDIS_PORT: 'tcp://10.0.0.1:6379', AUTOPILOT_REDIS_SERVICE_HOST: '10.0.0.1' };
  expect(load([], links)).toMatchObject({ redisPort: 6379, warnings: [] });
  expect(load([], { AUTOPILOT_GRUOP: 'a' }).warnings).toEqual([expect.stringContaining('AUTOPILOT_GROUP?')]);
});

describe('a file as people save it', () => {
  const clean = 'strict: true\nredisPort: 7000\nfailureTimeout: 1500ms\npeers: [a, "[::1]:80"]\n';
  test.each([
    ['BOM and CRLF', `\uFEFF${clean.replaceAll('\n', '\r\n')}`],
    ['UTF-16 LE', Buffer.from(`\uFEFF${clean}`, 'utf16le')],
    ['UTF-16 BE', Buffer.from(`\uFEFF${clean}`, 'utf16le').swap16()],
    [
      'JSON',
      JSON.stringify({ strict: true, redisPort: 7000, failureTimeout: '1.5s', peers: 'a,[::1]:80' }, null, '\t'),
    ],
    ['loosely', '# c\nStrict: Yes\nredis_port: "7000"\nfailure-timeout: 1 s 500 ms # c\npeers: a, [::1]:80\nhooks:\n'],
    [
      'JSON with comments',
      '// c\n{"strict": true, "redisPort": 7000,\n // c\n"failureTimeout": "1.5s", "peers": "a [::1]:80",}',
    ],
    ['with anchors', `x-base: &base\n  ${clean.replaceAll('\n', '\n  ')}\n<<: *base\n`],
  ])('%s', (_name, content) => {
    const expected = { strict: true, redisPort: 7000, failureTimeoutMs: 1500, peers: ['a', '[::1]:80'] };
    expect(fromFile(content)).toMatchObject(expected);
  });

  test('text that looks like something else stays text', () => {
    expect(fromFile('group: no\nredisPassword: 0123e4')).toMatchObject({ group: 'no', redisPassword: '0123e4' });
    expect(fromFile('# nothing\n').group).toBe('redis');
  });

  test('variables are filled in, and stay text', () => {
    const content = 'group: ${G:-carts}\nredisPassword: ${P}$${Q}\nname: ${N:-}\nhooks:\n  onChange: echo ${LATER}';
    expect(fromFile(content, { P: 'a\ngroup: ${G}' })).toMatchObject({
      group: 'carts',
      name: undefined,
      redisPassword: 'a\ngroup: ${G}${Q}',
      hooks: { onChange: { command: 'echo ${LATER}' } },
    });
  });
});

const bomb = Array.from({ length: 30 }, (_, i) => `x-${i}: &a${i} [${Array(9).fill(i ? `*a${i - 1}` : 'x')}]`);

test.each([
  ['an unknown key', 'group: a\nfailureTimout: 2s', /line 2 .*"failureTimout".*"failureTimeout"/],
  ['a misplaced key', 'onChange: x', /"hooks.onChange"/],
  ['an unknown hook', 'hooks:\n  helth: x', /line 2 .*"hooks.health"/],
  ['an unknown hook option', 'hooks:\n  health: {command: x, intervall: 1s}', /"interval"/],
  ['a repeated key', 'dataDir: /a\ndata_dir: /b', /line 2 sets dataDir/],
  ['the same key twice', 'group: a\ngroup: b', /line 2 .*repeats/],
  ['a bare duration', 'maxLag: 5', /line 1 .*ambiguous: write 5s or 5ms/],
  ['a short failure timeout', 'failureTimeout: 100ms', /from 300ms/],
  ['timings out of order', 'busyTimeout: 1s', /busyTimeout \(1s.* shorter than failureTimeout \(2s/],
  ['one port twice', 'httpPort: 6379', /same port/],
  ['a store without its kind', 'store: 127.0.0.1:8500', /line 1 .*no known kind.*consul:\/\//],
  ['a bad group', 'group: My_Group', /DNS label/],
  ['a bad name', 'name: a:b', /letters, digits/],
  ['an address with a port', 'advertise: a:6379', /without a port/],
  ['an unset variable', 'group: ${NOPE}', /line 1 uses the variable NOPE/],
  ['a list', '- a', /keys and values/],
  ['bad syntax', 'group: a\nname: [b', /line 2 is not valid/],
  ['an alias bomb', bomb.join('\n'), /aliases/],
  ['deep nesting', `peers: ${'['.repeat(20_000)}`, /not valid|nesting/],
  ['UTF-16 LE without a BOM', Buffer.from('group: a', 'utf16le'), /without a byte order mark.*as UTF-8/],
  ['UTF-16 BE without a BOM', Buffer.from('group: a', 'utf16le').swap16(), /without a byte order mark.*as UTF-8/],
  ['a huge file', '#'.repeat(1024 * 1024 + 1), /1 MiB/],
])('refuses %s', async (_name, content, message) => {
  expect(await refusal(() => fromFile(content))).toMatch(message);
});

describe('secrets', () => {
  test('have no flag', () => {
    const flags = addSettingFlags(new Command()).options.map(({ long }) => long);
    expect(flags).toEqual(expect.arrayContaining(['--redis-password-file', '--secret-file']));
    expect(flags.filter((flag) => /password|secret/.test(flag) && !flag.endsWith('-file'))).toEqual([]);
  });

  test('come from a file without its line end, by the usual precedence', async () => {
    const file = scratchFile('password', '\uFEFF p w \r\n');
    const env = { AUTOPILOT_REDIS_PASSWORD: 'other' };
    expect(load(['--redis-password-file', file], env)).toMatchObject({ redisPassword: ' p w ', secret: ' p w ' });
    expect(await refusal(() => load([], { ...env, AUTOPILOT_REDIS_PASSWORD_FILE: file }))).toMatch(/only one/);
    expect(await refusal(() => load(['--secret-file', scratchFile('empty', '\n')]))).toMatch(/empty/);
  });

  test.each(['*hunter2', '!hunter2', '&hunter2', '#hunter2', '[hunter2]', '"a" hunter2', '|hunter2', '@hunter2'])(
    'an unquoted %s is refused and not shown',
    async (value) => {
      expect(await refusal(() => fromFile(`redisPassword: ${value}`))).not.toContain('hunter2');
    },
  );
});

test('a hook is text, a list or an object, also in a variable', () => {
  const env = {
    AUTOPILOT_HOOK_PRE_STOP: '[ -f x ]',
    AUTOPILOT_HOOK_HEALTH: '{"command": ["a", "b"], "failures": 1, "interval": "1s"}',
  };
  expect(load(['--hook-on-change', '["a"]'], env).hooks).toEqual({
    preStop: { command: '[ -f x ]', timeoutMs: 5000 },
    onChange: { command: ['a'], timeoutMs: 30_000 },
    health: { command: ['a', 'b'], timeoutMs: 5000, intervalMs: 1000, failures: 1 },
  });
});
