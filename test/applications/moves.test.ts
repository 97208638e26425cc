// Stock libraries at their defaults, on a group at its defaults. README.md beside this file has the method.
import { join } from 'node:path';
import { expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { failedOver, scenario, succeed } from '../support/scenario.ts';
import { ClientHost, writableMember } from './client-host.ts';
import { expectForAll, UNHARMED } from './expectations.ts';

const ROOT = join(import.meta.dirname, '../..');
const password = 'open-sesame';
const env = { AUTOPILOT_FAILURE_TIMEOUT: undefined, AUTOPILOT_BIND: undefined };

scenario(
  'every application comes through planned moves and a crash',
  { store: 'consul', network: true, password, env, timeoutMs: 420_000 },
  async (group) => {
    let settled = await group.start();
    const clients = await ClientHost.create(group.network, () => writableMember(group));
    try {
      const suite = await clients.startSuite(ROOT, {
        sentinels: group.hosts.map(({ host, plan }) => `${host}:${plan.sentinelPort}`),
        masterName: group.name,
        password,
        log: (name, line) => group.journal.add(name, line),
      });

      const through = async (name, move, expected, excused) => {
        const before = settled;
        await suite.begin();
        await move(before);
        settled = await failedOver(group, before);
        await waitFor('the old primary to serve reads', async () => (await before.primary.status()).readable);
        expectForAll(name, await suite.end(settled.primary, excused), expected);
      };
      const rollingRestart = async ({ primary, replicas }) => {
        for (const host of [primary, ...replicas]) {
          expect(await host.stop()).toBe(0);
          await host.start();
          await group.settled();
        }
      };
      const crash = async ({ primary }) => {
        await suite.rest();
        // RQ keeps its books after a job has run. It alone waits with BLPOP.
        const waiting = async () => (await primary.redis('CLIENT', 'LIST')).match(/ flags=b .* cmd=blpop /g)?.length;
        await waitFor('both RQ workers to wait for a job', async () => (await waiting()) === 2);
        primary.killRedis();
        await waitFor('the primary to step down', async () => !(await primary.status())?.writable);
        suite.resume();
      };

      await through('switchover', () => succeed(group, 'switchover'), UNHARMED);
      await through('rolling restart', rollingRestart, UNHARMED);
      // Celery before 5.4 takes no more tasks once a reconnection has failed, as after any crash or restart of a Redis.
      await through('crash', crash, { stuck: false, exits: 0 }, ['Celery']);
    } finally {
      await clients.close();
    }
  },
);
