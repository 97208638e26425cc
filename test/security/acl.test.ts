import { appendFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { checkAclFile } from '../../src/adapters/redis-conf/acl.ts';
import { AGENT_RIGHTS } from '../../src/adapters/redis/users.ts';
import { expectPromisesKept, failedOver, MODES, scenario, succeed } from '../support/scenario.ts';
import { refusal, scratchFile } from '../support/scratch.ts';
import { attempt, PATIENT } from './support.ts';

const env = { AUTOPILOT_REDIS_USER: 'autopilot', AUTOPILOT_SECRET: 'group-secret', ...PATIENT };
const AGENT = { username: 'autopilot', password: 'group-secret' };
const USERS = 'user default off\nuser app on >app-password ~* &* +@all\n';

/** Gives each member's Redis this configuration, and has the lab's clients log in as the application. */
function configure(group, confOf) {
  for (const host of group.hosts) {
    writeFileSync(join(host.plan.dir, 'redis.conf'), confOf(host));
    host.plan.redisArgs = [join(host.plan.dir, 'redis.conf')];
    Object.assign(host, { username: 'app', password: 'app-password' });
  }
}

describe.concurrent.each(MODES)("the agent's own user, in %s mode", (mode) => {
  scenario('does all the work with the default user off', { mode, size: 2, env }, async (group) => {
    configure(group, () => USERS);
    await group.start();
    const writer = await group.write(10);
    await succeed(group, 'switchover');
    const before = await group.settled();
    for (const host of group.hosts) {
      const denials = await host.redis('ACL', 'LOG');
      expect(denials.filter((entry) => entry[entry.indexOf('reason') + 1] !== 'auth')).toEqual([]);
      expect(await attempt(host, {}, 'PING')).toContain('NOAUTH');
    }
    for (const command of [['GET', 'key'], ['FLUSHALL'], ['EVAL', 'return 1', 0], ['SUBSCRIBE', 'news']]) {
      expect(await attempt(before.primary, AGENT, ...command)).toContain('NOPERM');
    }
    await before.primary.redis('CONFIG', 'REWRITE');
    before.primary.killRedis();
    const after = await failedOver(group, before);
    expect(await after.primary.stop()).toBe(0);
    await after.primary.start();
    await expectPromisesKept(group, writer);
  });

  scenario("lives in the user's ACL file, which can be loaded again", { mode, size: 2, env }, async (group) => {
    const file = join(group.dir, 'users.acl');
    writeFileSync(file, `${USERS}user autopilot on >group-secret ${AGENT_RIGHTS}\n`);
    configure(group, () => `aclfile ${file}\n`);
    await group.start();
    const writer = await group.write(10);
    appendFileSync(file, 'user newcomer on >hello +ping\n');
    for (const host of group.hosts) {
      // Some versions close the connection that asks, and so give no reply.
      await attempt(host, { username: 'app', password: 'app-password' }, 'ACL', 'LOAD');
      expect(await attempt(host, { username: 'newcomer', password: 'hello' }, 'PING')).toBe('PONG');
    }
    await writer.progress();
    await group.settled();
    await succeed(group, 'switchover');
    await expectPromisesKept(group, writer);
  });
});

test('a comment in the ACL file does not pass for the default user', async () => {
  const file = scratchFile('users.acl', '# default is left as it is\nuser app on >app-password +@all\n');
  const plan = { directives: [{ name: 'aclfile', args: [file] }], settings: { dataDir: '/', redisPassword: 'x' } };
  expect(await refusal(() => checkAclFile(plan))).toContain('lacks the default user');
});
