import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { planRedis } from '../../src/adapters/redis-conf/plan.ts';
import { describeFinding } from '../../src/adapters/redis-conf/review/finding.ts';
import { refuseUnreachable, reviewGivenConf } from '../../src/adapters/redis-conf/review/given-conf.ts';
import { reviewGroupSettings } from '../../src/adapters/redis-conf/review/running-conf.ts';
import { hashRule } from '../../src/adapters/redis/users.ts';
import { Reloader } from '../../src/agent/reload.ts';
import { check } from '../../src/cli/config-check.ts';
import { loadSettings } from '../../src/config/load.ts';
import { priorityFromRedis } from '../../src/core/model/priority.ts';
import { recordingLog, refusal, scratchFile } from '../support/scratch.ts';

vi.mock('node:os', async (original) => ({
  ...(await original()),
  networkInterfaces: () => ({
    eth0: [{ address: '10.0.0.5', family: 'IPv4' }],
    eth1: [{ address: '10.1.0.5' }, { address: 'fd00::5' }],
  }),
}));

const PACKAGED = join(import.meta.dirname, 'packaged-redis.conf');
const PASSWORD = { AUTOPILOT_REDIS_PASSWORD: 'hunter2' };
const TLS = { tlsDir: '/tls' };

function plan(conf, flags = {}, env = PASSWORD, args = []) {
  const settings = loadSettings({ advertise: '10.0.0.5', ...flags }, env);
  return planRedis(settings, ['redis-server', scratchFile('redis.conf', conf), ...args]);
}

const said = (...given) => reviewGivenConf(plan(...given)).map((each) => `${each.level}: ${describeFinding(each)}`);

test.each([
  ['DAEMONIZE "Yes"', {}, 'daemonize in .* line 1 is ignored'],
  ['supervised systemd', {}, 'is ignored'],
  ['dir ./', {}, 'is ignored.*dataDir', { dataDir: '/srv' }],
  ['bind 127.0.0.1', { bind: '10.0.0.5' }, "is ignored.*agent's bind"],
  ['requirepass ""', {}, 'is ignored.*redisPassword'],
  ['masterauth hunter2', {}, 'is ignored'],
  ['primaryauth hunter2', {}, 'primaryauth in .* is ignored'],
  ['primaryuser sync', {}, 'is ignored'],
  ['slave-announce-ip 10.9.9.9', {}, 'slave-announce-ip in .* is ignored.*Set advertise'],
  ['replica-announce-port 16379', {}, 'is ignored.*Set redisPort'],
  ['min-slaves-max-lag 10', {}, 'is ignored.*Set failureTimeout'],
  ['port 6379\ntls-port 6380', TLS, 'port in .* line 1 is ignored'],
  ['tls-cert-file /etc/other.crt', TLS, 'is ignored.*tlsCertFile'],
  ['tls-replication no', TLS, 'is ignored'],
  ['tls-auth-clients optional', { ...TLS, tlsAuthClients: 'true' }, 'is ignored'],
  ['slave-priority 10', { priority: '10' }, 'is ignored.*the higher is preferred'],
  ['replica-priority 0', { priority: '200' }, 'is not promoted'],
  ['shutdown-timeout 60', {}, 'Set stopTimeout'],
  ['shutdown-on-sigterm nosave now', {}, 'does not decide'],
  ['slave-ignore-maxmemory NO', {}, 'evict keys'],
  ['repl-timeout 10', {}, 'losing their link'],
  ['repl-ping-slave-period 30\nrepl-timeout 20', {}, 'repl-timeout in .* line 2'],
  ['repl-ping-replica-period 60', {}, 'losing their link'],
  ['timeout 1', {}, 'below failureTimeout'],
  ['busy-reply-threshold 60000', {}, 'busy-reply-threshold in .* above busyTimeout'],
  ['rename-command del ""', {}, 'renames DEL.*diverge'],
  ['rename-command SHUTDOWN x', {}, 'renames SHUTDOWN'],
  ['bind 127.0.0.1\nreplica-priority 0', {}, 'loopback only'],
])('%j with %j gets one warning', (conf, flags, message, more = {}) => {
  const findings = said(conf, { ...flags, ...more });
  expect(findings).toEqual([expect.stringMatching(new RegExp(`^warning: .*${message}`))]);
  expect(findings[0]).not.toContain('hunter2');
});

test.each([
  ['bind 127.0.0.1 -::1', {}, PASSWORD, 'loopback only.*Add 10.0.0.5'],
  ['bind "127.0.0.1 ::1"', { advertise: 'redis-0.example' }, PASSWORD, 'loopback only'],
  ['bind LocalHost', { advertise: undefined }, PASSWORD, 'loopback only'],
  ['bind 127.0.0.1 10.1.0.5', {}, PASSWORD, 'listen elsewhere'],
  ['bind ::*', {}, PASSWORD, 'listen elsewhere'],
  ['bind 127.0.0.1', { advertise: '127.0.0.2' }, PASSWORD, 'at 127.0.0.2'],
  ['bind 127.0.0.1,10.0.0.5', {}, PASSWORD, 'has a comma'],
  ['maxmemory 1gb # half', {}, PASSWORD, 'has a comment'],
  ['slave-read-only false', {}, PASSWORD, 'other than yes or no'],
  ['bind-source-addr 127.0.0.1', {}, PASSWORD, 'cannot reach a primary'],
  ['protected-mode YES', {}, {}, 'turns away every replica'],
  ['protected-mode yes\nuser default on nopass ~* &* +@all', {}, {}, 'turns away every replica'],
  ['user default on nopass ~* &* +@all', {}, PASSWORD, 'without the Redis password'],
])('no group works with %j and %j', (conf, flags, env, message) => {
  expect(said(conf, flags, env)).toEqual([expect.stringMatching(new RegExp(`^broken: .*line \\d.*${message}`))]);
});

test.each([
  ['bind 127.0.0.1\nprotected-mode yes', { advertise: '127.0.0.1' }, {}],
  ['bind 127.0.0.1\nprotected-mode yes', { advertise: undefined, store: 'file:///x' }, {}],
  ['protected-mode yes', { advertise: undefined, bind: '127.0.0.1' }, {}],
  ['bind 127.0.0.1 10.0.0.5\nprotected-mode yes', {}, PASSWORD],
  ['bind * -::*', {}, PASSWORD],
  ['bind 0.0.0.0 ::0', { advertise: 'fd00::5' }, PASSWORD],
  ['bind 0', {}, PASSWORD],
  ['bind 10.1.0.5', { advertise: '203.0.113.7' }, PASSWORD],
  ['bind 127.0.0.1 10.7.7.7', {}, PASSWORD],
  [
    'daemonize no\nsupervised no\nmasterauth ""\nreplica-announce-ip 10.0.0.5\nreplica-announce-port 6379',
    {},
    PASSWORD,
  ],
  ['replica-priority 100', { priority: '7' }, PASSWORD],
  ['replica-priority 0\nmin-replicas-to-write 1\nrepl-timeout 5\nrepl-ping-replica-period 1', {}, PASSWORD],
  [`requirepass hunter2\nuser default on sanitize-payload ${hashRule('hunter2')} ~* &* +@all`, {}, {}],
])('%j with %j is fine', (conf, flags, env) => {
  expect(said(conf, flags, env)).toEqual([]);
});

test('includes and arguments are reviewed too, and the last line counts', () => {
  const included = scratchFile('more.conf', '\nreplica-ignore-maxmemory no');
  expect(said(`daemonize yes\ninclude ${included}`, {}, PASSWORD, ['--daemonize', 'no', '--MasterUser', 'x'])).toEqual([
    expect.stringContaining(`${included} line 2`),
    expect.stringContaining('the argument --MasterUser'),
  ]);
});

test("`config check` names all that a distribution's file needs changed, and passes it then", async () => {
  const printed = ['error', 'log'].map((name) => vi.spyOn(console, name).mockImplementation(() => {}));
  onTestFinished(() => printed.forEach((spy) => spy.mockRestore()));
  const checkWith = (env, ...args) =>
    check(loadSettings({ store: 'consul' }, env), ['redis-server', PACKAGED, ...args]);
  expect((await refusal(() => checkWith({}))).split('\n')).toEqual([
    expect.stringMatching(/- bind in .* line 2 .*Add 10.0.0.5/),
    expect.stringMatching(/- protected-mode in .* line 3 .*AUTOPILOT_REDIS_PASSWORD/),
  ]);
  expect(printed[0].mock.calls.flat().join()).toMatch(/logfile in .* cannot write.*daemonize in .* is ignored/);
  checkWith(PASSWORD, '--bind', '0.0.0.0');
  expect(printed[1].mock.calls).toEqual([[expect.stringContaining('valid')]]);
});

test('a first start is refused only where other members are expected, and surely could not attach', async () => {
  for (const flags of [{ bootstrapExpect: '3' }, { peers: 'other' }]) {
    expect(await refusal(() => refuseUnreachable(plan('bind 127.0.0.1', flags)))).toContain('loopback only');
  }
  expect(() => refuseUnreachable(plan('bind 127.0.0.1'))).not.toThrow();
  // This works on Redis 6.2.
  expect(() => refuseUnreachable(plan('bind *\nprotected-mode yes', { bootstrapExpect: '3' }, {}))).not.toThrow();
});

test('a replica that is never primary may serve only its own host', () => {
  const local = plan('protected-mode yes', { priority: '0', peers: 'other' }, {});
  expect(() => refuseUnreachable(local)).not.toThrow();
  expect(reviewGivenConf(local)).toMatchObject([{ name: 'protected-mode', level: 'warning' }]);
});

test('a reload warns of changed lines', () => {
  const [before, after] = [plan(''), plan('replica-announce-ip 10.9.9.9')];
  const { log, logged } = recordingLog();
  const settingsInForce = () => before.settings;
  new Reloader({ plan: before, replan: () => after, log, settingsInForce, apply() {} }).reload();
  expect(logged()).toMatch(/replica-announce-ip .* is ignored.*restarted: redis.conf/s);
});

test("the group's settings are reviewed", () => {
  const findings = reviewGroupSettings(
    { 'replica-ignore-maxmemory': 'no', 'repl-timeout': '30' },
    loadSettings({}, {}),
  );
  expect(findings.map(({ name }) => name)).toEqual(['replica-ignore-maxmemory']);
});

test('each replica-priority keeps its rank, and its value on the Sentinel port', () => {
  const values = Array.from({ length: 10_000 }, (_, at) => at + 1);
  expect(values.filter((value) => priorityFromRedis(value) <= priorityFromRedis(value + 1) && value < 1e4)).toEqual([]);
  expect(values.filter((value) => Math.ceil(10_000 / priorityFromRedis(value)) !== value)).toEqual([]);
  expect([0, 100, 2 ** 31 - 1].map(priorityFromRedis)).toEqual([0, 100, 0.0001]);
});
