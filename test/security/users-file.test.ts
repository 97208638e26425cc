import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { hashesOf, withDeclaration } from '../../src/adapters/redis-conf/known-users.ts';
import { planCommand } from '../../src/adapters/redis-conf/plan.ts';
import { arePortable } from '../../src/adapters/redis-conf/portable-rules.ts';
import { usersAtStart, withUsers } from '../../src/adapters/redis-conf/user-lines.ts';
import { hashRule } from '../../src/adapters/redis/users.ts';
import { describeError } from '../../src/base/errors.ts';
import { readDeclaration } from '../../src/config/credentials/declared-users.ts';
import { loadSettings } from '../../src/config/load.ts';
import { showSettings } from '../../src/config/show.ts';
import { DeclarationWatch } from '../../src/features/users/declaration-watch.ts';
import { refusal, scratchFile } from '../support/scratch.ts';

const GOOD = 'good: { rules: "~* +@read", password: hunter2 }\n';

function settingsWith(text, env = {}) {
  const file = scratchFile('users.yaml', text);
  return loadSettings({}, { AUTOPILOT_USERS_FILE: file, AUTOPILOT_DATA_DIR: dirname(file), ...env });
}

test('a users file is read as people save it, with paths from its own folder', () => {
  const settings = settingsWith(
    '\uFEFF# Ours\r\napp: \r\n  Rules:\r\n    - "~a:*  &*"\r\n    - +@all \r\n  password_file: keys/app\r\n',
  );
  mkdirSync(join(settings.dataDir, 'keys'));
  writeFileSync(join(settings.dataDir, 'keys/app'), '\uFEFF0123\r\n');
  const { users, problems } = readDeclaration(settings);
  expect(problems).toEqual([]);
  expect([...users]).toEqual([['app', { rules: ['~a:*', '&*', '+@all'], passwords: { present: '0123' } }]]);
});

test.each(['', '# none\n', '---\n', '{}\n', null])('a users file of %j declares nobody', (text) => {
  const settings = settingsWith(text ?? '');
  const usersFile = text === null ? `${settings.usersFile}.absent` : settings.usersFile;
  expect(readDeclaration({ ...settings, usersFile })).toMatchObject({ users: new Map(), problems: [], isWhole: true });
});

test.each([
  ['default: { rules: +@all, password: x }', 'another name than "default"'],
  ['my app: { rules: +@all, password: x }', 'not "my app"'],
  ['"autopilot:probe:1": { rules: +@all, password: x }', 'not "autopilot:probe:1"'],
  ['agent: { rules: +@all, password: x }', "the agent's own user"],
  ['app: { rules: "+@all >hunter2", password: x }', 'for "app" for its rules no password'],
  ['app: { rules: "+@all (~a NoPass)", password: x }', 'no password, nopass'],
  ['app: { rules: "reset +@all", password: x }', 'or reset'],
  [`app: { rules: "'~a:*' +@all", password: x }`, 'no quote'],
  ['app: { password: x }', 'ACL rules in quotes'],
  ['app: { rules: +@all }', 'either a passwordFile or a password'],
  ['app: { rules: +@all, password: x, passwordFile: y }', 'either a passwordFile or a password'],
  ['app: { rules: +@all, password:hunter2 }', 'not "password"'],
  ['app: { rules: +@all, password: x,hunter2 }', 'quotes around a value that has a comma'],
  ['app: { rules: +@all, password hunter2 }', 'not "password"'],
  ['app: { rules: +@all, password: "${NO_SUCH_VARIABLE}" }', 'NO_SUCH_VARIABLE, which is not set'],
  ['users: { app: { rules: +@all, password: x } }', 'not "app"'],
])('%s is refused, and the other users stay', (line, cause) => {
  const env = { AUTOPILOT_REDIS_USER: 'agent', AUTOPILOT_SECRET: 'secret' };
  const { users, problems } = readDeclaration(settingsWith(`${GOOD}${line}\n`, env));
  expect([...users.keys()]).toEqual(['good']);
  expect(problems.map(describeError)).toEqual([expect.stringContaining(cause)]);
  expect(describeError(problems[0])).not.toContain('hunter2');
});

test.each([
  [
    'app:\n  rules: &* +@all\n  password: x\n',
    'line 2 is not valid YAML or JSON: a value that starts with & is an anchor',
  ],
  [`${GOOD}${GOOD}`, 'repeats an earlier key'],
  ['app:\n  rules: +@all\n  password: *hunter2\n', 'an alias that leads nowhere'],
  ['- app\n', 'should hold keys and values'],
  ['good:\nrules: +@all\n', 'line 1 has a user that does not fit'],
])('the broken file %j deletes nobody', (text, cause) => {
  const plan = planCommand(settingsWith(GOOD), []);
  const known = usersAtStart(plan);
  const declared = readDeclaration(settingsWith(text));
  expect(describeError(declared.problems[0])).toContain(cause);
  expect(describeError(declared.problems[0])).not.toContain('hunter2');
  expect(withDeclaration(known, declared, plan, 0)).toEqual(known);
});

test('users share rules through an anchor', () => {
  const text = 'a: { rules: &reader "~* +@read", password: x }\nb: { rules: *reader, password: y }\n';
  expect(readDeclaration(settingsWith(text)).users.get('b').rules).toEqual(['~*', '+@read']);
});

test('the setting and the file combine, and the setting keeps a name that is in both', () => {
  const user = { rules: '+ping', password: 'x' };
  const env = { AUTOPILOT_USERS: JSON.stringify({ good: user, other: user }) };
  const { users, problems } = readDeclaration(settingsWith(`${GOOD}third: ${JSON.stringify(user)}`, env));
  expect([...users].map(([name, { rules }]) => `${name} ${rules}`)).toEqual([
    'good +ping',
    'other +ping',
    'third +ping',
  ]);
  expect(problems.map(describeError)).toEqual([expect.stringMatching(/^Both AUTOPILOT_USERS and .* the user good/)]);
});

test('a password in the setting is never shown', async () => {
  const users = '{"app": {"password": "hunter2", "rules": "+ping"}}';
  expect(JSON.stringify(showSettings(loadSettings({}, { AUTOPILOT_USERS: users })))).not.toContain('hunter2');
  expect(await refusal(() => loadSettings({}, { AUTOPILOT_USERS: users.slice(0, -1) }))).not.toContain('hunter2');
  expect(await refusal(() => loadSettings({ users }, {}))).toContain('in the process list');
});

test('a replaced password works for the grace period, and a previous one while its file holds it', () => {
  const plan = planCommand(settingsWith(''), []);
  const graceMs = plan.settings.rotationGraceMs;
  let known = new Map();
  const passwordsAt = (nowMs, passwords) => {
    const users = new Map([['app', { rules: ['+@read'], passwords }]]);
    known = withDeclaration(known, { users, isWhole: true }, plan, nowMs);
    return hashesOf(known.get('app'));
  };
  passwordsAt(0, { present: 'a' });
  expect(passwordsAt(1, { present: 'b' })).toEqual(['b', 'a'].map(hashRule));
  expect(passwordsAt(graceMs, null)).toEqual(['b', 'a'].map(hashRule));
  expect(passwordsAt(graceMs + 1, { present: 'b' })).toEqual([hashRule('b')]);
  passwordsAt(2 * graceMs, { present: 'c', previous: 'b' });
  expect(passwordsAt(9 * graceMs, { present: 'c', previous: 'b' })).toEqual(['c', 'b'].map(hashRule));
  expect(passwordsAt(9 * graceMs, { present: 'c' })).toEqual([hashRule('c')]);
});

test('a user that Redis may have is deleted, even if it comes back with rules that Redis may refuse', () => {
  const plan = planCommand(settingsWith(''), []);
  const [nobody, unproven] = ['', 'app: { rules: +get, password: x }'].map((text) =>
    readDeclaration(settingsWith(text)),
  );
  const unanswered = withDeclaration(new Map(), unproven, plan, 0);
  const toDelete = withDeclaration(unanswered, nobody, plan, 0);
  expect(toDelete).toEqual(new Map([['app', null]]));
  expect(withDeclaration(toDelete, unproven, plan, 0)).toEqual(toDelete);
});

test('a first start has the users whose rules no Redis can refuse', () => {
  const plan = planCommand(settingsWith(`${GOOD}unproven: { rules: +json.get, password: x }`), []);
  expect(withUsers('port 1\n', plan, usersAtStart(plan))).toBe(
    `port 1\nuser good reset resetchannels on "${hashRule('hunter2')}" "~*" +@read\n`,
  );
  for (const rules of ['~* ~a', '&* &a', 'allkeys ~a', '+@json', '%R~a', '(~a +@read)']) {
    expect(arePortable(rules.split(' ')), rules).toBe(false);
  }
});

test('a user that has moved into the Redis configuration keeps its line there', () => {
  const known = usersAtStart(planCommand(settingsWith(GOOD), []));
  const plan = planCommand(settingsWith(''), ['redis-server', '--user', 'good', 'on', 'nopass']);
  expect(withUsers('user good on nopass\n', plan, known)).toBe('user good on nopass\n');
  expect(withDeclaration(known, readDeclaration(plan.settings), plan, 0)).toEqual(new Map());
});

test('a file that is caught while it is being written is not read', async () => {
  const settings = settingsWith(GOOD);
  const watch = new DeclarationWatch(settings);
  const namesAfterPoll = async () => (await watch.poll(), [...watch.current.users.keys()]);
  await namesAfterPoll();
  writeFileSync(settings.usersFile, '');
  expect(await namesAfterPoll()).toEqual(['good']);
  writeFileSync(settings.usersFile, GOOD.replace('good', 'better'));
  expect(await namesAfterPoll()).toEqual(['good']);
  expect(await namesAfterPoll()).toEqual(['better']);
});
