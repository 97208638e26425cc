import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { failOn } from '../jobs/support.ts';
import { expectPromisesKept, failedOver, MODES, scenario, succeed } from '../support/scenario.ts';
import { attempt, mount, PATIENT } from './support.ts';

const OLD = 'old password';
const NEW = ' >#"new" \'é\' \\ $&\nuser x on';

const ping = (host, password) => attempt(host, { password }, 'PING');

function awaitReply(host, login, reply) {
  return waitFor(`${host.name} to reply ${reply}`, async () => (await attempt(host, login, 'PING')).includes(reply));
}

function install(host, keys) {
  const dir = mount(join(host.plan.dir, 'secrets'), keys);
  host.env.AUTOPILOT_REDIS_PASSWORD_FILE = join(dir, 'password');
  host.env.AUTOPILOT_PREVIOUS_REDIS_PASSWORD_FILE = join(dir, 'previous');
  if (keys.secret) host.env.AUTOPILOT_SECRET_FILE = join(dir, 'secret');
}

function expectNoLeak(group) {
  for (const secret of [OLD, '"new"', '\\"new\\"']) expect(group.journal.text()).not.toContain(secret);
}

describe.concurrent('rotation under load', () => {
  for (const mode of MODES) {
    scenario(`by changing the files, in ${mode} mode`, { mode, size: 2, env: PATIENT }, async (group) => {
      for (const host of group.hosts) install(host, { password: (host.password = OLD) });
      const before = await group.start();
      const writer = await group.write(10);
      for (const host of [...before.replicas, before.primary]) {
        install(host, { password: NEW, previous: OLD });
        await awaitReply(host, { password: NEW }, 'PONG');
        expect(await ping(host, OLD)).toBe('PONG');
        host.password = NEW;
      }
      for (const host of [before.primary, ...before.replicas]) {
        install(host, { password: NEW });
        await awaitReply(host, { password: OLD }, 'WRONGPASS');
      }
      await writer.progress();
      expect(writer.history.refusals).toEqual([]);
      expect((await group.settled()).record.primary).toEqual(before.record.primary);

      // The next agent finds its Redis, and the next Redis has the new password.
      await before.replicas[0].signalAgent('SIGKILL');
      await before.replicas[0].start();
      await group.settled();
      before.primary.killRedis();
      await failedOver(group, before);
      expect(await ping(before.primary, OLD)).toContain('WRONGPASS');
      await expectPromisesKept(group, writer);
      expectNoLeak(group);
    });
  }

  scenario('by restarting one member at a time', { password: OLD, env: PATIENT }, async (group) => {
    await group.start();
    const writer = await group.write(10);
    for (const previous of [OLD, undefined]) {
      const { primary, replicas } = await group.settled();
      for (const host of [...replicas, primary]) {
        expect(await host.stop()).toBe(0);
        Object.assign(host.env, { AUTOPILOT_REDIS_PASSWORD: NEW, AUTOPILOT_PREVIOUS_REDIS_PASSWORD: previous });
        host.password = NEW;
        await host.start();
        await group.settled();
        await writer.progress();
      }
    }
    for (const host of group.hosts) expect(await ping(host, OLD)).toContain('WRONGPASS');
    const { record } = await group.settled();
    expect(record.history.map(({ cause }) => cause).sort()).toEqual(['founding', 'stop', 'stop']);
    expect((await expectPromisesKept(group, writer)).lost).toEqual([]);
    expectNoLeak(group);
  });

  scenario(
    'by restarting a sidecar beside its running Redis',
    { mode: 'sidecar', size: 1, password: OLD },
    async (group) => {
      const { primary, record } = await group.start();
      for (const previous of [OLD, undefined]) {
        await primary.signalAgent('SIGQUIT');
        Object.assign(primary.env, { AUTOPILOT_REDIS_PASSWORD: NEW, AUTOPILOT_PREVIOUS_REDIS_PASSWORD: previous });
        await primary.start();
        expect((await group.settled()).record.primary).toEqual(record.primary);
        await awaitReply(primary, { password: NEW }, 'PONG');
        await awaitReply(primary, { password: OLD }, previous ? 'PONG' : 'WRONGPASS');
      }
    },
  );

  const ownUser = { size: 2, env: { ...PATIENT, AUTOPILOT_REDIS_USER: 'autopilot' } };
  scenario('a group whose members know different secrets still switches over', ownUser, async (group) => {
    for (const host of group.hosts) {
      install(host, { password: (host.password = 'password'), secret: OLD });
      host.env.PIDFILE = join(host.plan.dir, 'agent.pid');
    }
    const { primary } = await group.start();
    const writer = await group.write(10);
    install(primary, { password: 'password', secret: NEW });
    const login = { username: 'autopilot', password: NEW };
    await awaitReply(primary, login, 'PONG');
    // A new agent would not know the old secret.
    expect(await failOn(primary, 'upgrade')).toContain('within its rotationGrace');
    for (let count = 0; count < 2; count++) {
      await succeed(group, 'switchover');
      await group.settled();
    }
    expect((await expectPromisesKept(group, writer)).lost).toEqual([]);
    expectNoLeak(group);
  });
});
