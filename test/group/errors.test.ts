// Each of these ends in a message that names the cause, with no stack trace and with the data untouched.
import { once } from 'node:events';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { freePort } from '../../src/tools/lab/ports.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { scenario, troubleOf } from '../support/scenario.ts';
import { sharedStore } from '../support/shared.ts';

const STACK_TRACE = /\bat .*\.js:\d+/;
const alone = { size: 1 };

async function expectRefusal(host, cause, { env, redisServer = host.plan.redisServer } = {}) {
  const dump = join(host.dataDir, 'dump.rdb');
  writeFileSync(dump, 'precious');
  const { code, stdout, stderr } = await host.cli(['run', '--', redisServer], env);
  expect(code, stdout + stderr).toBeGreaterThan(0);
  expect(stdout + stderr).toMatch(cause);
  expect(stdout + stderr).not.toMatch(STACK_TRACE);
  expect(readFileSync(dump, 'utf8')).toBe('precious');
}

/** An agent outwaits a store that it cannot use. Meanwhile it takes no writes, and it and `status` say why. */
async function expectWaiting(group, cause, env = {}) {
  const [host] = group.hosts;
  Object.assign(host.env, env);
  await host.start();
  const { reason, remedy } = await troubleOf(host, 'store-unavailable');
  expect(`${reason} ${remedy}`).toMatch(cause);
  await waitFor('Redis to start', () => host.redis('PING'));
  await expect(host.redis('SET', 'key', 1)).rejects.toThrow(/READONLY/);
  const { stdout, stderr } = await host.cli(['status']);
  expect(stdout + stderr).toMatch(cause);
  expect(group.journal.text()).toMatch(cause);
  expect(stdout + stderr + group.journal.text()).not.toMatch(STACK_TRACE);
}

describe.concurrent('an agent refuses to start with', () => {
  scenario('a wrong setting', alone, async ({ hosts: [host] }) => {
    await expectRefusal(host, /AUTOPILOT_FAILURE_TIMEOUT.*soon/, { env: { AUTOPILOT_FAILURE_TIMEOUT: 'soon' } });
    await expectRefusal(host, /AUTOPILOT_STORE|--store/, { env: { AUTOPILOT_STORE: undefined } });
    await expectRefusal(host, /consul:\/\//, { env: { AUTOPILOT_STORE: 'zookeeper' } });
  });

  for (const port of ['httpPort', 'redisPort']) {
    scenario(`a busy ${port}`, alone, async ({ hosts: [host] }) => {
      const squatter = createServer((socket) => socket.destroy()).listen(host.plan[port], host.host);
      await once(squatter, 'listening');
      await expectRefusal(host, new RegExp(`${host.plan[port]}.*in use`)).finally(() => squatter.close());
    });
  }

  scenario('a missing redis-server', alone, async ({ dir, hosts: [host] }) => {
    await expectRefusal(host, /no-such-redis[^]*install/i, { redisServer: join(dir, 'no-such-redis') });
  });

  scenario('a state file that is damaged or newer', alone, async ({ hosts: [host] }) => {
    const file = join(host.dataDir, 'autopilot/state.json');
    mkdirSync(join(host.dataDir, 'autopilot'));
    for (const [text, cause] of [
      ['{"format": 1, "na', /state\.json.*damaged/],
      ['{"format": 99}', /state\.json.*newer/],
    ]) {
      writeFileSync(file, text);
      await expectRefusal(host, cause);
      expect(readFileSync(file, 'utf8')).toBe(text);
    }
  });
});

describe.concurrent('an agent stays parked with', () => {
  scenario('a store that is unreachable', alone, async (group) => {
    const address = `127.0.0.1:${await freePort()}`;
    await expectWaiting(group, new RegExp(address), { AUTOPILOT_STORE: `consul://${address}` });
  });

  scenario('a Consul that forbids it', { ...alone, store: 'consul' }, (group) =>
    expectWaiting(group, /CONSUL_HTTP_TOKEN/, { CONSUL_HTTP_TOKEN: undefined }),
  );

  scenario('a Kubernetes that forbids it', { ...alone, store: 'kubernetes' }, (group) =>
    expectWaiting(group, /Role/, { AUTOPILOT_NAMESPACE: 'kube-system' }),
  );

  for (const [kind, text, cause] of [
    ['damaged', '{"format": 1, "gro', /damaged/],
    ['newer', '{"format": 99}', /format 99.*Upgrade/s],
  ]) {
    scenario(`a record that is ${kind}`, { ...alone, store: 'consul' }, async (group) => {
      await (await sharedStore('consul')).putRawRecord(group.name, text);
      await expectWaiting(group, cause);
    });
  }
});
