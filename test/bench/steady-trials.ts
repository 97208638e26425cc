// What it costs while nothing fails. The figures of processes come from Linux's /proc.
import { loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { Child } from '../../src/tools/lab/child.ts';
import { findProgram } from '../support/programs.ts';
import { Writer } from '../../src/tools/lab/writer.ts';
import { growth, memoryMiB, processorMs, watchProcessors } from './figures.ts';

const SAMPLES = 90;

function sample(pid) {
  return {
    atMs: performance.now(),
    cpuMs: processorMs(pid),
    rssMiB: memoryMiB(pid),
  };
}

async function countersDuring(rig, work) {
  const before = await rig.counters();
  const figures = await work();
  const rises = Object.entries(await rig.counters()).map(([name, value]) => [name, value - before[name]]);
  return { ...figures, ...Object.fromEntries(rises) };
}

/** Each figure is that of the costliest of the three agents or Sentinels. */
export async function idle([rig], { minutes = 30 }) {
  await rig.ready();
  await sleep(Math.min(60_000, minutes * 15_000));
  return countersDuring(rig, async () => {
    const series = rig.watcherPids.map((pid) => [sample(pid)]);
    for (let taken = 0; taken < SAMPLES; taken++) {
      await sleep((minutes * 60_000) / SAMPLES);
      rig.watcherPids.forEach((pid, at) => series[at].push(sample(pid)));
    }
    const most = (figure) => Math.max(...series.map(figure));
    return {
      minutes,
      cpuPercent: most((s) => (100 * (s.at(-1).cpuMs - s[0].cpuMs)) / (s.at(-1).atMs - s[0].atMs)),
      rssMiB: most((s) => Math.max(...s.map(({ rssMiB }) => rssMiB))),
      growthMiB: most((s) => growth(s.map(({ rssMiB }) => rssMiB))),
    };
  });
}

export async function saturation([rig], { minutes = 10 }) {
  await rig.ready();
  const writer = new Writer({ targets: () => rig.members, intervalMs: 50 });
  try {
    await writer.progress();
    return await countersDuring(rig, async () => {
      const busyPercent = watchProcessors();
      await sleep(minutes * 60_000);
      await writer.stop();
      const refused = writer.history.refusals.length;
      return { minutes, busyPercent: busyPercent(), loadAverage: loadavg()[1], refused };
    });
  } finally {
    await writer.stop();
  }
}

/** Processes that do nothing but compete for a core, at normal priority. Gives the function that ends them. */
export function burn(count) {
  const start = () => new Child(['/bin/sh', '-c', 'while :; do :; done'], {}, () => {});
  const burners = Array.from({ length: count }, start);
  return () => burners.forEach((burner) => burner.signal('SIGKILL'));
}

/** The same three Redis processes, with their agents running and with them stopped. Which goes first alternates. */
export async function throughput([rig], { trial, requests }) {
  const benchmark = await findProgram('redis-benchmark');
  const measure = async (withAgents) => {
    const { host, redisPort } = await rig.ready();
    if (!withAgents) for (const member of rig.members) member.freeze('agent');
    const args = ['-h', host, '-p', redisPort, '-t', 'set', '-n', requests, '-r', 100_000, '-P', 16, '--csv'];
    const { stdout, stderr } = await Child.run([benchmark, ...args.map(String)], process.env);
    for (const member of rig.members) member.thaw();
    // Agents that wake must first renew the lease.
    if (!withAgents) await sleep(500);
    const rate = Number(/"SET","([\d.]+)"/.exec(stdout)?.[1]);
    if (!rate) throw new Error(`redis-benchmark failed: ${stderr}`);
    return rate;
  };
  const rates = new Map();
  // Unmeasured, so that all keys exist.
  if (trial === 0) await measure(true);
  for (const withAgents of [trial % 2 === 0, trial % 2 === 1]) rates.set(withAgents, await measure(withAgents));
  const [withAgents, without] = [rates.get(true), rates.get(false)];
  return { withAgents, without, costPercent: 100 * (1 - withAgents / without) };
}
