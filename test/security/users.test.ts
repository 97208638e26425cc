import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect } from 'vitest';
import { AGENT_RIGHTS } from '../../src/adapters/redis/users.ts';
import { shellWord } from '../../src/tools/lab/cleanup.ts';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { findProgram } from '../support/programs.ts';
import { eventually, failedOver, MODES, scenario } from '../support/scenario.ts';
import { attempt, mount } from './support.ts';

const RULES = '~app:* &news +@all -@dangerous -lolwut';
const APP = { username: 'app', password: 'first "pass" wörd' };
const LEAST_RIGHTS = { AUTOPILOT_REDIS_USER: 'autopilot', AUTOPILOT_SECRET: 'group-secret' };

/** Mounts the users file and the passwords apart, as a ConfigMap and a Secret. Each user's password file has its name. */
function declare(group, rulesByName) {
  const entries = Object.entries(rulesByName).map(([name, rules]) => [
    name,
    { rules, passwordFile: `../secret/${name}` },
  ]);
  const dir = mount(join(group.dir, 'config'), { 'users.yaml': JSON.stringify(Object.fromEntries(entries)) });
  for (const host of group.hosts) host.env.AUTOPILOT_USERS_FILE = join(dir, 'users.yaml');
}
const setPasswords = (group, passwords) => mount(join(group.dir, 'secret'), passwords);

const login = (username, password = `${username}-password`) => ({ username, password });
const canLogIn = async (host, user) => (await attempt(host, user, 'GET', 'app:none')) === null;
const admits = (host, user) => waitFor(`${host.name} to admit ${user.username}`, () => canLogIn(host, user));
const refuses = (host, user) =>
  eventually(
    () => attempt(host, user, 'PING'),
    (reply) => reply.toContain('WRONGPASS'),
  );
const troubles = async (host) =>
  (await host.status()).troubles.filter(({ code }) => code === 'user-not-applied').map(({ reason }) => reason);
const reports = (host, reasons) =>
  eventually(
    () => troubles(host),
    (found) => found.toEqual(reasons),
  );
const agentFile = (host, name) => readFileSync(join(host.dataDir, 'autopilot', name), 'utf8');

/** Kills Redis, and gives the first answer that this user gets from the next one. */
async function firstAnswerAfterCrash(host, user) {
  const before = await host.info('run_id');
  host.killRedis();
  for (;;) {
    const reply = await attempt(host, user, 'GET', 'app:none');
    if (!/ECONN|EPIPE|closed|LOADING/.test(reply)) {
      await waitFor('a new Redis', async () => (await host.info('run_id')) !== before);
      return reply;
    }
  }
}

describe.concurrent('declared users on Valkey', () => {
  const members = { 'redis-0': {}, 'redis-1': {} };
  beforeAll(async () => {
    for (const member of Object.values(members)) member.redisServer = await findProgram('valkey-server', '9');
  });
  const env = { ...LEAST_RIGHTS, AUTOPILOT_SENTINEL_REQUIRE_AUTH: 'true' };
  scenario(
    'hold on every member, and on the proxy and the Sentinel port',
    { size: 2, members, password: 'secret', env },
    async (group, onEnd) => {
      declare(group, { app: '~app:* +get +set' });
      setPasswords(group, { app: `${APP.password}\n` });
      const before = await group.start();
      const proxy = await group.startProxy();
      const client = await connectTo({ ...proxy, ...APP }, 60_000);
      onEnd(() => client.disconnect());
      await client.set('app:key', 'value');
      await expect(client.set('other', 'value')).rejects.toThrow('NOPERM');

      before.primary.killRedis();
      const { primary } = await failedOver(group, before);
      expect(await client.get('app:key')).toBe('value');
      for (const host of group.hosts) {
        expect(await attempt(host, APP, 'GET', 'app:key')).toBe('value');
        expect(await attempt(host, APP, 'FLUSHALL')).toContain('NOPERM');
        expect(await host.redis('ACL', 'LOG')).not.toContainEqual(expect.arrayContaining(['autopilot', 'command']));
      }

      const port = { host: primary.host, redisPort: primary.plan.sentinelPort };
      const { name } = group;
      expect(await attempt(port, APP, 'SENTINEL', 'get-master-addr-by-name', name)).toContain(
        String(primary.redisPort),
      );
      expect(await attempt(port, APP, 'SENTINEL', 'failover', name)).toContain(
        'needs the password of the Sentinel port',
      );
      expect(await attempt(port, login('app', 'wrong'), 'PING')).toContain('WRONGPASS');
      expect(await attempt(port, login('other', APP.password), 'PING')).toContain('WRONGPASS');
      const written = group.journal.text() + agentFile(primary, 'redis.conf') + agentFile(primary, 'users.json');
      expect(written).not.toContain('first ');
    },
  );

  scenario(
    'come from the config file too, with no Redis password',
    {
      size: 1,
      members,
      env: { PW: 'app-password' },
      config: { users: { app: { rules: '~* +@read', password: '${PW}' } } },
    },
    async (group) => {
      const { primary: host } = await group.start();
      expect(await canLogIn(host, login('app'))).toBe(true);
      const config = join(host.plan.dir, 'config.json');
      writeFileSync(config, JSON.stringify({ users: { next: { rules: '~* +@read', password: 'next-password' } } }));
      host.agent.signal('SIGHUP');
      await admits(host, login('next'));
      await refuses(host, login('app'));
      // The supervisor writes redis.conf again, and must not go by the settings of the start.
      await waitFor('the users to be saved', () => !agentFile(host, 'users.json').includes('"app"'));
      expect(await firstAnswerAfterCrash(host, login('next'))).toBe(null);
      expect(agentFile(host, 'redis.conf')).not.toContain('user app');
    },
  );

  scenario(
    'are put back after ACL LOAD, also by an agent that may not list users',
    { size: 1, members, env: { ...LEAST_RIGHTS } },
    async (group) => {
      const [host] = group.hosts;
      const file = join(group.dir, 'users.acl');
      const own = `user default on nopass ~* &* +@all\nuser autopilot on >group-secret ${AGENT_RIGHTS.replace(' +acl|list', '')}\n`;
      writeFileSync(file, own);
      host.plan.redisArgs = ['--aclfile', file];
      declare(group, { app: '~app:* +@read' });
      setPasswords(group, { app: APP.password });
      await group.start();
      expect(await canLogIn(host, APP)).toBe(true);
      await attempt(host, {}, 'ACL', 'LOAD');
      await admits(host, APP);
      await host.redis('ACL', 'SETUSER', 'app', 'off');
      await admits(host, APP);
      expect(readFileSync(file, 'utf8')).toBe(own);
    },
  );
});

describe.concurrent.each([
  ['Redis 6.2', 'redis-server', '6.2'],
  ['Redis 8', 'redis-server', '8'],
])('declared users on %s', (_title, program, version) => {
  const env = { ...LEAST_RIGHTS, AUTOPILOT_ROTATION_GRACE: '2s' };
  const options = {
    size: 1,
    mode: 'sidecar',
    password: 'secret',
    env,
    redisArgs: ['--user', 'mine', 'on', '>mine-password', '~*', '+get'],
  };
  beforeAll(async () => void (options.redisServer = await findProgram(program, version)));

  scenario('change with no restart, and a mistake affects only its user', options, async (group, onEnd) => {
    declare(group, { app: RULES, gone: '~* +get', broken: '~* +nosuchcommand', mine: '~* +@all' });
    const passwords = {
      app: APP.password,
      gone: 'gone-password',
      broken: 'broken-password',
      mine: 'other',
      manual: 'other',
    };
    setPasswords(group, passwords);
    const { primary: host } = await group.start();
    const runId = await host.info('run_id');
    const [client, subscriber] = await Promise.all([1, 2].map(() => connectTo({ ...host, ...APP })));
    onEnd(() => [client, subscriber].forEach((redis) => redis.disconnect()));
    await subscriber.subscribe('news');
    expect(await attempt(host, APP, 'PUBLISH', 'other', 'x')).toContain('NOPERM');
    await reports(host, [
      'A line of the Redis configuration already defines the user mine.',
      expect.stringMatching(/^Redis refuses the rules of the user broken: .*\+nosuchcommand.*Unknown command/),
    ]);
    expect((await group.cli(['status'])).stdout).toContain('the user broken');

    await host.redis('ACL', 'SETUSER', 'manual', 'on', '>manual-password', '~*', '+get');
    await host.redis('ACL', 'SETUSER', 'app', '+flushall');
    await host.redis('CONFIG', 'REWRITE');
    const selector = version === '6.2' ? '~app:* ~b:* +get' : '~app:* +get (~b:* +set)';
    // The refused declaration of `manual` is withdrawn below, and the user that was made by hand must outlast both.
    declare(group, { app: `${RULES} +@nosuchcategory`, broken: selector, late: '~* +get', manual: '+gett' });
    const next = login('app', 'second');
    setPasswords(group, { ...passwords, app: next.password });
    await admits(host, next);
    await Promise.all([admits(host, login('broken')), refuses(host, login('gone'))]);
    expect(await attempt(host, login('broken'), 'SET', 'app:key', '1')).toContain('NOPERM');
    if (version !== '6.2') expect(await attempt(host, login('broken'), 'SET', 'b:key', '1')).toBe('OK');
    expect(await attempt(host, next, 'FLUSHALL')).toContain('NOPERM');
    await reports(host, [
      expect.stringMatching(/^Cannot read the user late's passwordFile .*: it does not exist/),
      expect.stringContaining('the rules of the user app'),
      expect.stringContaining('the rules of the user manual'),
    ]);

    declare(group, { app: `${RULES} ~more:*`, broken: selector, late: '~* +get' });
    setPasswords(group, { ...passwords, app: next.password, late: 'late-password' });
    await Promise.all([admits(host, login('late')), refuses(host, APP)]);
    await reports(host, []);
    expect([await client.set('more:key', '1'), await client.publish('news', 'x')]).toEqual(['OK', 1]);
    await host.redis('ACL', 'DELUSER', 'late');
    await admits(host, login('late'));
    expect(await host.info('run_id')).toBe(runId);

    // With the agent frozen, only redis.conf can give the next Redis its users.
    await waitFor('the users to be saved', () => agentFile(host, 'users.json').includes('~more:*'));
    host.freeze('agent');
    expect(await firstAnswerAfterCrash(host, next)).toBe(null);
    for (const name of ['late', 'broken', 'manual', 'mine']) expect(await canLogIn(host, login(name))).toBe(true);
    expect(await attempt(host, login('gone'), 'PING')).toContain('WRONGPASS');
    host.thaw();
  });
});

describe.concurrent.each(MODES)('declared users in %s mode', (mode) => {
  const options = { size: 1, mode, env: { AUTOPILOT_FAILURE_TIMEOUT: '500ms' } };
  beforeAll(async () => void (options.redisServer = await findProgram('redis-server', '6.2')));

  scenario(
    'follow what changed while the agent was down, and never keep Redis from starting',
    options,
    async (group) => {
      // Only Redis 6.2 takes a subcommand that does not exist.
      const app = '~app:* +get +client|nosuch';
      declare(group, { app, gone: '~* +ping +get' });
      setPasswords(group, { app: APP.password, gone: 'gone-password' });
      const { primary: host } = await group.start();
      await waitFor('the users to be saved', () => agentFile(host, 'users.json').includes('+ping'));
      await host.signalAgent('SIGKILL');
      declare(group, { app });
      setPasswords(group, { app: 'second' });
      await host.start();
      await Promise.all([refuses(host, login('gone')), admits(host, login('app', 'second'))]);
      expect(await canLogIn(host, APP)).toBe(true);

      await group.settled();
      await host.stop();
      host.plan.redisServer = await findProgram('redis-server', '8');
      declare(group, { app, fresh: '~* +@read' });
      setPasswords(group, { app: 'second', fresh: 'fresh-password' });
      await group.start();
      await reports(host, [expect.stringMatching(/the user app: .*'\+client\|nosuch'/)]);
      expect(await canLogIn(host, login('fresh'))).toBe(true);
    },
  );
});

describe.concurrent('rules that Redis refuses', () => {
  const options = { size: 1, mode: 'sidecar', password: 'secret', env: { AUTOPILOT_FAILURE_TIMEOUT: '500ms' } };

  scenario('leave a user its last ones, however long Redis is down', options, async (group) => {
    const [[host], gate] = [group.hosts, join(group.dir, 'gate')];
    const start = `#!/bin/sh
while [ -e ${shellWord(gate)} ]; do sleep 0.1; done
exec ${shellWord(await findProgram('redis-server'))} "$@"
`;
    host.plan.redisServer = join(group.dir, 'redis-server');
    writeFileSync(host.plan.redisServer, start, { mode: 0o755 });
    declare(group, { app: '~* +@all -flushall' });
    setPasswords(group, { app: APP.password });
    await group.start();
    await waitFor('the users to be saved', () => agentFile(host, 'users.json').includes('-flushall'));
    await host.kill();

    declare(group, { app: '~* +@all -flushal' });
    writeFileSync(gate, '');
    await host.start();
    await waitFor('the rules to be doubted', () => !agentFile(host, 'redis.conf').includes('user app'));
    expect(await attempt({ host: host.host, redisPort: host.plan.sentinelPort }, APP, 'PING')).toBe('PONG');
    rmSync(gate);
    await reports(host, [expect.stringContaining('the rules of the user app')]);
    await admits(host, APP);
    expect(await attempt(host, APP, 'FLUSHALL')).toContain('NOPERM');
    await waitFor('the last rules to be saved', () => /^user app .*-flushall/m.test(agentFile(host, 'redis.conf')));
  });
});
