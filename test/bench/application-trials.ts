// The application suite through one event. Jobs keep coming throughout, so a worker may be busy at that instant.
import { setTimeout as sleep } from 'node:timers/promises';
import { Writer } from '../../src/tools/lab/writer.ts';
import { ClientHost } from '../applications/client-host.ts';
import { anyMoment } from './failover-trials.ts';

export const CUT_MS = 10_000;
/** Time for what follows a move: the end of a detour, or Sentinel's demotion of the old primary. */
const AFTERMATH_MS = 15_000;

const loseHost = (rig, old, clients) => rig.silence(old, [clients.address]);

export const EVENTS = {
  switchover: { title: 'a switchover', run: (rig) => rig.switchOver() },
  restart: { title: 'a rolling restart', run: (rig, old) => rig.rollingRestart(old) },
  crash: { title: "a crash of the primary's Redis", run: (rig, old) => rig.crash(old) },
  silence: { title: "the loss of the primary's host", run: loseHost },
  advised: { title: "the loss of the primary's host, with the advised settings", run: loseHost, advised: true },
  partition: {
    title: `a partition of ${CUT_MS / 1000} s, in which clients still reach the old primary`,
    async run(rig, old) {
      await rig.cutOff(old);
      await sleep(CUT_MS);
      await rig.heal();
    },
  },
};

/** What points a suite at a rig's Sentinel ports. */
export function sentinelOptions(rig) {
  return { sentinels: rig.sentinels.map(({ host, port }) => `${host}:${port}`), masterName: rig.name };
}

/** Gives figures that are named like "RQ by plain address: lost". */
export async function applicationTrial(event, [rig], { root }) {
  const old = await rig.ready();
  const clients = await ClientHost.create(rig.network, () => rig.publishedPrimary());
  let writer;
  try {
    const suite = await clients.startSuite(root, {
      ...sentinelOptions(rig),
      advised: event.advised,
      log: (name, line) => rig.journal.add(name, line),
    });
    writer = new Writer({ targets: () => rig.members, intervalMs: 10 });
    await writer.progress();
    await anyMoment();
    await event.run(rig, old, clients);
    await sleep(AFTERMATH_MS);
    const { outageMs } = await writer.audit(clients.target);
    const results = Object.entries(await suite.end(clients.target));
    const figures = results.flatMap(([name, { errors, stuck, ...counts }]) =>
      Object.entries({ ...counts, errors: errors.length, stuck: Number(stuck) }).map(([figure, value]) => [
        `${name}: ${figure}`,
        value,
      ]),
    );
    return { outageMs, ...Object.fromEntries(figures) };
  } finally {
    await writer?.stop();
    await clients.close();
  }
}
