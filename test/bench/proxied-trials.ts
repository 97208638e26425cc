// The application suite by a proxy's address. Each function gives a trial for each round, whose figures are named like
// "switchover RQ: lost".
import { setTimeout as sleep } from 'node:timers/promises';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { Writer } from '../../src/tools/lab/writer.ts';
import { APPLICATIONS } from '../applications/catalog.ts';
import { ClientHost } from '../applications/client-host.ts';
import { loseHost, split } from '../applications/faults.ts';
import { LockRace } from '../applications/locks.ts';
import { CLOSE, EAGER } from '../applications/pace.ts';
import { ProxyHost } from '../applications/proxy-host.ts';
import { CUT_MS, sentinelOptions } from './application-trials.ts';
import { anyMoment } from './failover-trials.ts';
import { median, number } from './figures.ts';
import { SentinelRig } from './sentinel-rig.ts';

/** The agent's default. */
export const TIMEOUT_MS = 2_000;
const ROUNDS = 3;
const WARM_UP_MS = 1_000;

export const PLANNED_MOVES = {
  switchover: { title: 'Switchover', run: (rig) => rig.switchOver() },
  sigterm: { title: 'SIGTERM to the primary', run: (_rig, old) => old.stop() },
  restart: { title: 'Rolling restart', run: (rig, old) => rig.rollingRestart(old) },
};

export const SILENCES = {
  lost: { title: 'Host lost', run: (rig, old, clients) => loseHost(rig.group, old, clients) },
  frozen: { title: 'Host frozen', run: (_rig, old) => old.freeze() },
};

const newTrials = ({ rounds = ROUNDS }) => Array.from({ length: rounds }, () => ({}));

function startSuite(rig, clients, { root, libraries }, more = {}) {
  return clients.startSuite(root, { libraries, log: (name, line) => rig.journal.add(name, line), ...more });
}

/** Ends the suite's count, and adds each library's figures to a trial. `more` gives further ones for an application. */
async function record(trial, event, suite, primary, more = () => ({})) {
  const results = await suite.end(primary);
  for (const application of suite.applications) {
    const { errors, stuck, stallMs, ...counts } = results[application.name];
    const figures = {
      ...{ ...counts, errors: errors.length, stuck: Number(stuck) },
      stallMs: stallMs - median(application.gapsMs),
      ...(await more(application)),
    };
    for (const [figure, value] of Object.entries(figures)) trial[`${event} ${application.library}: ${figure}`] = value;
    const text = Object.entries(figures).flatMap(([figure, value]) => (value ? `${figure} ${number(value)}` : []));
    console.error(`  ${event}, ${application.name}: ${text.join(', ')}`);
  }
}

/** Closes the client hosts that `work` opens, however it ends. */
async function withProxyHosts(rig, count, work) {
  await rig.ready();
  const hosts = [];
  try {
    while (hosts.length < count) hosts.push(await ProxyHost.beside(rig.group));
    await work(...hosts);
  } finally {
    await Promise.all(hosts.map((host) => host.close()));
  }
}

/** Begins a count on a group at full strength, and gives its primary. */
async function begin(rig, clients) {
  const primary = await rig.ready();
  await clients.suite.begin();
  await clients.takeClosedCount();
  return primary;
}

const someMoment = () => sleep(100 + 200 * Math.random());

/** Each move has a writer beside it that is connected to every member, and so sees the election's own outage. */
async function timeMoves(rig, clients, trial) {
  for (const [event, { run }] of Object.entries(PLANNED_MOVES)) {
    const old = await begin(rig, clients);
    const writer = new Writer({ targets: () => rig.members, intervalMs: CLOSE.writePauseMs });
    try {
      await writer.progress();
      await someMoment();
      await run(rig, old);
      await writer.progress();
      const primary = await waitFor('the primary', () => rig.publishedPrimary());
      const { outageMs } = await writer.audit(primary);
      await record(trial, event, clients.suite, primary, async () => ({
        outageMs,
        closed: await clients.takeClosedCount(),
      }));
    } finally {
      await writer.stop();
    }
  }
}

async function timeCrash(rig, clients, trial) {
  const old = await begin(rig, clients);
  await someMoment();
  rig.crash(old);
  // Asking the members for their status would slow the failover that is being timed.
  await sleep(500);
  await record(trial, 'crash', clients.suite, await rig.successor(old), async () => ({
    closed: await clients.takeClosedCount(),
  }));
}

/** Only one library runs at a time, so that it can write closely and still leave the processors room. */
async function oneByOne(rig, time, options) {
  const trials = newTrials(options);
  await withProxyHosts(rig, 1, async (clients) => {
    for (const library of options.libraries ?? Object.keys(APPLICATIONS)) {
      const suite = await startSuite(rig, clients, options, { libraries: [library] });
      suite.setPace(CLOSE);
      await sleep(WARM_UP_MS);
      for (const trial of trials) await time(rig, clients, trial);
      suite.stop();
    }
  });
  return trials;
}

export function plannedMoves([rig], options) {
  return oneByOne(rig, timeMoves, options);
}

/** Under Sentinel a stall takes seconds, so all libraries can run at once. */
async function crashesUnderSentinel(rig, options) {
  const trials = newTrials(options);
  for (const trial of trials) {
    const old = await rig.ready();
    const clients = await ClientHost.create(rig.network, () => old, Infinity);
    try {
      const suite = await startSuite(rig, clients, options, { ...sentinelOptions(rig), addresses: ['sentinel'] });
      await sleep(WARM_UP_MS);
      await anyMoment();
      rig.crash(old);
      await record(trial, 'crash', suite, await rig.successor(old));
    } finally {
      await clients.close();
    }
  }
  return trials;
}

export function crashes([rig], options) {
  return rig instanceof SentinelRig ? crashesUnderSentinel(rig, options) : oneByOne(rig, timeCrash, options);
}

export async function silences([rig], options) {
  const trials = newTrials(options);
  await withProxyHosts(rig, 1, async (clients) => {
    const suite = await startSuite(rig, clients, options);
    suite.setPace(EAGER);
    for (const trial of trials) {
      for (const [event, { run }] of Object.entries(SILENCES)) {
        const old = await rig.ready();
        await suite.begin();
        await anyMoment();
        const faultAtMs = performance.now();
        await run(rig, old, clients);
        // A reply that comes sooner than this was on its way before the fault.
        const earliestMs = faultAtMs + TIMEOUT_MS / 4;
        await record(trial, event, suite, await rig.successor(old), (application) => ({
          resumeMs: (application.firstAcknowledgementAfter(earliestMs) ?? performance.now()) - faultAtMs,
        }));
        old.thaw();
      }
    }
  });
  return trials;
}

/**
 * `near` is on the old primary's side, and `far` on the other. Each has a proxy and writers, whose workers are on the
 * other side: one beside them could run a job before it is lost.
 */
export async function partitions([rig], options) {
  const trials = newTrials(options);
  await withProxyHosts(rig, 2, async (near, far) => {
    const suites = await Promise.all([
      startSuite(rig, near, options, { workerLauncher: far.launcher }),
      startSuite(rig, far, options, { workerLauncher: near.launcher }),
    ]);
    for (const trial of trials) {
      const old = await rig.ready();
      await Promise.all(suites.map((suite) => suite.begin()));
      const locks = new LockRace([near.proxy, far.proxy]);
      try {
        await anyMoment();
        await split(rig.group, old, near, far);
        const cutAtMs = performance.now();
        await sleep(CUT_MS);
        const primary = await rig.ready();
        const sinceCut = ({ lost }) => ({ lostSinceCut: lost.filter(({ atMs }) => atMs > cutAtMs).length });
        await Promise.all(['near', 'far'].map((side, at) => record(trial, side, suites[at], primary, sinceCut)));
        trial.locksTwice = await locks.countGrantedTwice();
        trial.locks = locks.granted[0] + locks.granted[1];
      } finally {
        locks.stop();
      }
    }
  });
  return trials;
}
