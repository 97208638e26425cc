// The resident memory of a proxy at its defaults. Each part has a process of its own.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { Child } from '../../src/tools/lab/child.ts';
import { connectTo } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { findProgram } from '../support/programs.ts';
import { growth, memoryMiB } from './figures.ts';

export const BUSY_CONNECTIONS = 1_000;
export const MANY_CONNECTIONS = 10_000;
/** The descriptors that a proxy is left for all but its clients. */
const SPARE_FILES = 200;
const REPLY_TIMEOUT_MS = 30_000;

const peakMiB = (proxy) => memoryMiB(proxy.process.pid, 'VmHWM');

async function busy(_rig, proxy, seconds) {
  const args = ['-h', proxy.host, '-p', proxy.redisPort, '-c', BUSY_CONNECTIONS / 2, '-d', 100, '-r', 10_000];
  const command = [await findProgram('redis-benchmark'), ...args.map(String), '-n', '2000000000', '--csv'];
  const output = [];
  const loads = ['set', 'get'].map((test) => new Child([...command, '-t', test], {}, (line) => output.push(line)));
  try {
    const startedAtMs = performance.now();
    const areOpen = async () => (await proxy.metric('proxy_clients')) >= BUSY_CONNECTIONS;
    await waitFor('the busy connections to be accepted', areOpen, { timeoutMs: 120_000 });
    const acceptingMs = performance.now() - startedAtMs;
    await sleep(seconds * 1000);
    if (!(await areOpen())) throw new Error(`Busy connections were closed. ${output.join(' ')}`);
    return { busyMiB: peakMiB(proxy), acceptingMs };
  } finally {
    await Promise.all(loads.map((load) => load.killWithChildren()));
  }
}

/** A connection with a counter of its own. `step` tells whether the counter has risen by exactly one. */
async function openCounter({ host, redisPort }, key) {
  const socket = connect(redisPort, host);
  await once(socket, 'connect');
  const lines = createInterface(socket).on('error', () => {});
  const replies = lines[Symbol.asyncIterator]();
  let count = 0;
  const step = async () => {
    socket.write(`*2\r\n$4\r\nINCR\r\n$${key.length}\r\n${key}\r\n`);
    const { value } = await replies.next().catch(() => ({}));
    return value === `:${++count}`;
  };
  return { step, close: () => socket.on('error', () => {}).destroy() };
}

/** Every connection writes before a switchover, all through it, and after it. */
async function many(rig, proxy) {
  const openFiles = /Max open files\s+(\d+)/.exec(readFileSync(`/proc/${proxy.process.pid}/limits`, 'utf8'))[1];
  const connections = Math.min(MANY_CONNECTIONS, Math.floor((openFiles - SPARE_FILES) / 2));
  if (connections < MANY_CONNECTIONS) console.error(`  ${openFiles} open files allow only ${connections} connections`);
  const counters = [];
  const working = new Set();
  const stepAll = async () => {
    const late = sleep(REPLY_TIMEOUT_MS, false, { ref: false });
    await Promise.all(
      [...working].map(async (each) => (await Promise.race([each.step(), late])) || working.delete(each)),
    );
  };
  try {
    while (counters.length < connections) {
      const keys = Array.from(
        { length: Math.min(100, connections - counters.length) },
        (_, at) => counters.length + at,
      );
      counters.push(...(await Promise.all(keys.map((key) => openCounter(proxy, `counter:${key}`)))));
    }
    for (const counter of counters) working.add(counter);
    await stepAll();
    let isMoving = true;
    const keepStepping = async () => {
      while (isMoving) await Promise.all([stepAll(), sleep(500)]);
    };
    await Promise.all([rig.switchOver().finally(() => (isMoving = false)), keepStepping()]);
    await stepAll();
    return { connections, brokenConnections: connections - working.size, manyMiB: peakMiB(proxy) };
  } finally {
    for (const counter of counters) counter.close();
  }
}

/** One client asks for 20 MB a second and reads none of it, while another must still be served. */
async function neverReading(_rig, proxy, seconds) {
  const other = await connectTo(proxy);
  await other.set('large', Buffer.alloc(100_000));
  const socket = connect(proxy.redisPort, proxy.host).on('error', () => {});
  const samples = [];
  let othersFailed = 0;
  try {
    for (let tick = 0; tick < seconds * 10; tick++) {
      socket.pause().write('*2\r\n$3\r\nGET\r\n$5\r\nlarge\r\n'.repeat(20));
      await Promise.all([other.incr('served').catch(() => othersFailed++), sleep(100)]);
      samples.push(memoryMiB(proxy.process.pid));
    }
    return { unreadMiB: peakMiB(proxy), unreadGrowthMiB: growth(samples), othersFailed };
  } finally {
    socket.destroy();
    other.disconnect();
  }
}

export async function memory([rig], { seconds = 30 }) {
  const figures = {};
  for (const part of [busy, many, neverReading]) {
    await rig.ready();
    const proxy = await rig.group.startProxy();
    figures.restingMiB ??= memoryMiB(proxy.process.pid);
    Object.assign(figures, await part(rig, proxy, seconds));
    await proxy.stop('SIGKILL');
  }
  return figures;
}
