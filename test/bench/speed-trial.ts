// `redis-benchmark` through every front, in front of one group.
import { Child } from '../../src/tools/lab/child.ts';
import { connectTo } from '../../src/tools/lab/client.ts';
import { findProgram } from '../support/programs.ts';
import { median, number, processorMs } from './figures.ts';
import { FRONTS } from './fronts.ts';

const VALUES = [
  { size: '100B', bytes: 100, keys: 10_000 },
  { size: '100kB', bytes: 100_000, keys: 100 },
];

/** Every load, with a name such as `set-c50-p16-100B`. */
export const CELLS = VALUES.flatMap((value) =>
  ['SET', 'GET'].flatMap((command) =>
    [1, 50].flatMap((clients) =>
      [1, 16].map((pipeline) => ({
        name: `${command.toLowerCase()}-c${clients}-p${pipeline}-${value.size}`,
        ...{ command, clients, pipeline, ...value },
      })),
    ),
  ),
);

/** The cells whose names have all the parts of one of the patterns, such as `set-c50`. */
export function cellsMatching(patterns) {
  const matches = (name, pattern) => pattern.split('-').every((part) => name.split('-').includes(part));
  return CELLS.filter(({ name }) => patterns?.some((pattern) => matches(name, pattern)) ?? true);
}

/** Node compiles a proxy's code only once that has run often, which would count against the first cell. */
const WARM_UP = cellsMatching(['c50-p1-100B']);
const WARM_UP_REQUESTS = 20_000;

/** The keys that `redis-benchmark -r` asks for, so that every GET finds a value. */
const FILL = `
  local value = string.rep('x', ARGV[2])
  for i = 0, ARGV[1] - 1 do redis.call('SET', string.format('key:%012d', i), value) end`;

/** Runs a write, and waits until both replicas have it, and so all that came before it. */
async function replicate(primary, ...command) {
  const redis = await connectTo(primary, 70_000);
  try {
    await redis.call(...command);
    if ((await redis.wait(2, 60_000)) < 2) throw new Error('The replicas did not catch up.');
  } finally {
    redis.disconnect();
  }
}

async function run(front, { command, clients, pipeline, bytes, keys }, wanted) {
  // There are at least three pipelines for each client.
  const requests = Math.max(3, Math.round(wanted / (clients * pipeline))) * clients * pipeline;
  const args = [
    ...['-h', front.host, '-p', front.redisPort, '-t', command, '-n', requests],
    ...['-c', clients, '-P', pipeline, '-d', bytes, '-r', keys, '--csv'],
  ];
  const usedMs = () => (front.pid ? processorMs(front.pid) : 0);
  const beforeMs = usedMs();
  const { code, stdout, stderr } = await Child.run([await findProgram('redis-benchmark'), ...args.map(String)], {});
  const [rate, , , medianMs] = stdout.match(/(?<=")[\d.]+(?=")/g)?.map(Number) ?? [];
  if (code !== 0 || !rate) throw new Error(`redis-benchmark ${args.join(' ')} failed: ${stderr}`);
  return { rate, latencyUs: 1000 * medianMs, processorUs: (1000 * (usedMs() - beforeMs)) / requests };
}

/** Gives each round's figures by front. A round begins with the front after the one that began the last. */
async function measureCell(cell, fronts, primary, { rounds, seconds }) {
  const runAlone = async (front, requests) => {
    await replicate(primary, 'INCR', 'runs');
    return run(front, cell, requests);
  };
  await replicate(primary, 'EVAL', FILL, 0, cell.keys, cell.bytes);
  // These runs are not counted. They warm a front up, and tell how many requests take it the wanted time.
  const rates = {};
  for (const [name, front] of fronts) {
    const { rate } = await runAlone(front, cell.bytes > 1000 ? 100 : 500 * cell.pipeline);
    rates[name] = (await runAlone(front, (rate * seconds) / 2)).rate;
  }
  const measured = Array.from({ length: rounds }, () => ({}));
  for (const [round, figures] of measured.entries()) {
    for (const turn of fronts.keys()) {
      const [name, front] = fronts[(round + turn) % fronts.length];
      figures[name] = await runAlone(front, rates[name] * seconds);
    }
  }
  return measured;
}

function report(cell, names, measured) {
  console.error(`  ${cell.name}`);
  for (const name of names) {
    const of = (figure) => measured.map((round) => round[name][figure]);
    const range = [Math.min(...of('rate')), Math.max(...of('rate'))].map((rate) => number(rate)).join(' to ');
    console.error(
      `    ${name.padEnd(11)} ${number(median(of('rate'))).padStart(9)}/s (${range}), ` +
        `latency ${number(median(of('latencyUs')))} µs, processor ${number(median(of('processorUs')), 1)} µs a request`,
    );
  }
}

/** Gives one trial for each round, with figures that are named like "get-c1-p1-100B haproxy: rate". */
export async function speed([rig], { cells, fronts: names = Object.keys(FRONTS), rounds = 5, seconds = 0.6 }) {
  const primary = await rig.ready();
  const trials = Array.from({ length: rounds }, () => ({}));
  const fronts = [];
  try {
    for (const name of names) fronts.push([name, await FRONTS[name].start(rig, primary)]);
    for (const [, front] of fronts) for (const cell of WARM_UP) await run(front, cell, WARM_UP_REQUESTS);
    for (const cell of cellsMatching(cells)) {
      const measured = await measureCell(cell, fronts, primary, { rounds, seconds });
      report(cell, names, measured);
      for (const [round, trial] of trials.entries()) {
        for (const name of names) {
          trial[`${cell.name} ${name}: rate`] = measured[round][name].rate;
          trial[`${cell.name} ${name}: latencyUs`] = measured[round][name].latencyUs;
        }
      }
    }
    if ((await rig.ready()) !== primary) throw new Error('The primary changed under the load.');
    return trials;
  } finally {
    await Promise.all(fronts.map(([, front]) => front.stop()));
  }
}
