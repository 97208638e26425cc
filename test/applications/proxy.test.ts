// Stock libraries at their defaults, by the address of a proxy at its defaults. README.md beside this file has the method.
import { join } from 'node:path';
import { expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { failedOver, scenario, succeed } from '../support/scenario.ts';
import { QUEUES } from './catalog.ts';
import { expectForAll, UNHARMED, UNNOTICED } from './expectations.ts';
import { loseHost, split } from './faults.ts';
import { LockRace } from './locks.ts';
import { BUSY, STEADY } from './pace.ts';
import { ProxyHost } from './proxy-host.ts';

const ROOT = join(import.meta.dirname, '../..');
const password = 'open-sesame';
const env = { AUTOPILOT_FAILURE_TIMEOUT: undefined, AUTOPILOT_BIND: undefined };

/** A fault may fail a call, and a library may then make it again. */
const NOTHING_LOST = { stuck: false, lost: 0 };

async function addClientHost(group, onFinished) {
  const clients = await ProxyHost.beside(group);
  onFinished(() => clients.close());
  return clients;
}

function startSuite(group, clients, options = {}) {
  return clients.startSuite(ROOT, { password, log: (name, line) => group.journal.add(name, line), ...options });
}

async function restart(group, hosts) {
  for (const host of hosts) {
    expect(await host.stop()).toBe(0);
    await host.start();
    await group.settled();
  }
}

async function plannedMoves(group, clients) {
  const { suite } = clients;
  const through = async (name, pace, move) => {
    const before = await group.settled();
    suite.setPace(pace);
    await suite.begin();
    await move(before);
    suite.setPace(STEADY);
    const { primary } = await failedOver(group, before);
    await waitFor('the old primary to serve reads', async () => (await before.primary.status()).readable);
    expectForAll(name, await suite.end(primary), UNNOTICED);
    expect(await clients.takeClosedCount(), `connections closed in the ${name}`).toBe(0);
  };
  await through('switchover with busy workers', BUSY, () => succeed(group, 'switchover'));
  await through('SIGTERM with busy workers', BUSY, async ({ primary }) => [
    await primary.stop(),
    await primary.start(),
  ]);
  await through('rolling restart', STEADY, ({ primary, replicas }) => restart(group, [...replicas, primary]));
}

async function replaceProxy(group, clients) {
  const { suite, proxy: old } = clients;
  await suite.begin();
  await clients.startProxy();
  expect(await old.stop('SIGTERM')).toBe(0);
  expectForAll('SIGTERM to one of two proxies', await suite.end((await group.settled()).primary), UNHARMED);
  // This also shows that the count sees a closed connection.
  expect(await clients.takeClosedCount()).toBeGreaterThan(0);
}

/**
 * No job is between its queue and its worker at the instant of the fault, since a library may drop or delay one that
 * is. Jobs come again at once, and plain writes never stop. Gives the group once it has another primary.
 */
async function strike(group, suites, fault) {
  const before = await group.settled();
  await Promise.all(suites.map((suite) => suite.begin()));
  await Promise.all(suites.map((suite) => suite.rest(({ worker }) => worker)));
  await fault(before.primary);
  for (const suite of suites) suite.resume();
  const elected = async (host) => ((await host.status())?.writable ? host : null);
  const primary = await waitFor('a new primary', async () =>
    (await Promise.all(before.replicas.map(elected))).find(Boolean),
  );
  return { old: before.primary, primary };
}

/** The applications must work again while the old primary is still gone. */
async function faults(group, clients) {
  const through = async (name, fault) => {
    const { old, primary } = await strike(group, [clients.suite], fault);
    expectForAll(name, await clients.suite.end(primary), NOTHING_LOST);
    old.thaw();
    await group.heal();
    await old.start();
  };
  await through('crash', (primary) => primary.killRedis());
  await through('frozen host', (primary) => primary.freeze());
  await through('lost host', (primary) => loseHost(group, primary, clients));
}

/** `near` stays with the old primary. A worker there could run a job before it is lost, so more workers wait on `far`. */
async function partition(group, near, onFinished) {
  const far = await addClientHost(group, onFinished);
  await startSuite(group, far, { libraries: QUEUES, launcher: near.launcher, workerLauncher: far.launcher });
  const locks = new LockRace([near.proxy, far.proxy]);
  onFinished(() => locks.stop());
  const { primary } = await strike(group, [near.suite, far.suite], (old) => split(group, old, near, far));
  const [, before] = locks.granted;
  await waitFor('locks on the side of the new primary', () => locks.granted[1] > before);
  await group.heal();
  expectForAll('partition between producers and workers', await far.suite.end(primary), NOTHING_LOST);
  expectForAll("partition, on the old primary's side", await near.suite.end(primary), NOTHING_LOST);
  expect(await locks.countGrantedTwice()).toBe(0);
}

scenario(
  'through the proxy, no application notices a planned move, and none hangs or loses a write in a fault',
  { store: 'consul', network: true, password, env, timeoutMs: 600_000 },
  async (group, onFinished) => {
    await group.start();
    const clients = await addClientHost(group, onFinished);
    await startSuite(group, clients);
    await plannedMoves(group, clients);
    await replaceProxy(group, clients);
    await faults(group, clients);
    await partition(group, clients, onFinished);
  },
);
