// Many failovers at once. The processors are what is short, so the instrument takes as little of them as it can.
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { ask } from '../../src/tools/lab/client.ts';
import { anyMoment } from './failover-trials.ts';
import { median, processorMs, watchProcessors } from './figures.ts';
import { favour } from './precedence.ts';

const POLL_MS = 50;
const GIVE_UP_MS = 60_000;
/** Until discovery's checks after the last trial have thinned out. */
const REST_MS = 6_000;

/** Tries a write on each member until one takes it, and gives the time of that, or of giving up. */
function firstWrite(members) {
  const sockets = [];
  let timer;
  return new Promise((resolve) => {
    const deadlineMs = performance.now() + GIVE_UP_MS;
    const dial = ({ host, redisPort }) =>
      connect(redisPort, host)
        .on('error', () => {})
        .on('data', (reply) => reply.includes('+OK') && resolve(performance.now()));
    timer = setInterval(() => {
      if (performance.now() > deadlineMs) resolve(deadlineMs);
      members.forEach((member, at) => {
        if (!sockets[at]?.writable) sockets[at] = dial(member);
        sockets[at].write('SET fleet 1\r\n');
      });
    }, POLL_MS);
  }).finally(() => {
    clearInterval(timer);
    for (const socket of sockets) socket.destroy();
  });
}

/**
 * All primaries are killed in one go. Without `favoursWriter` this process can go without a processor for half a
 * second, which then counts as outage.
 */
export async function fleet(rigs, { favoursWriter = false } = {}) {
  // A few at a time, as sixty processes that start at once would starve each other.
  for (let at = 0; at < rigs.length; at += 5) await Promise.all(rigs.slice(at, at + 5).map((rig) => rig.ready()));
  const olds = await Promise.all(rigs.map((rig) => rig.ready()));
  await sleep(REST_MS);
  const busyPercent = watchProcessors();
  await anyMoment();
  const restingPercent = busyPercent();
  // Fails if one of them is no longer the primary.
  await Promise.all(olds.map((old) => ask(old, 'SET', 'fleet', 0)));

  const watchersMs = () => rigs.flatMap((rig) => rig.watcherPids).reduce((sum, pid) => sum + processorMs(pid), 0);
  const restore = favoursWriter ? favour(process.pid) : undefined;
  try {
    const [watchersBeforeMs, killedAtMs] = [watchersMs(), performance.now()];
    rigs.forEach((rig, at) => rig.crash(olds[at]));
    const survivors = rigs.map((rig, at) => rig.members.filter((member) => member !== olds[at]));
    const tookMs = await Promise.all(survivors.map(async (members) => (await firstWrite(members)) - killedAtMs));
    const watchersUsedMs = watchersMs() - watchersBeforeMs;
    return { slowestMs: Math.max(...tookMs), typicalMs: median(tookMs), watchersUsedMs, restingPercent };
  } finally {
    restore?.();
  }
}
