// A proxy at its defaults under a light, steady load, while connections come and go and the primary moves.
import { setTimeout as sleep } from 'node:timers/promises';
import { connectTo } from '../../src/tools/lab/client.ts';
import { growth, memoryMiB, processorMs } from './figures.ts';

const CONNECTIONS = 100;
/** In each tick some connections send a command each, and one is replaced. */
const TICK_MS = 100;
const SENDERS = 50;
const SWITCHOVERS = 10;
const VALUE = 'x'.repeat(1_000);

const COMMANDS = [
  (redis, key) => redis.set(key, VALUE),
  (redis, key) => redis.get(key),
  (redis, key) => redis.multi().incr(`${key}:count`).expire(`${key}:count`, 60).exec(),
  (redis, key) => redis.eval("return redis.call('STRLEN', KEYS[1])", 1, key),
  (redis) => redis.publish('news', 'item'),
  (redis) => redis.rpush('jobs', 'job'),
  (redis) => redis.blpop('jobs', 0.05),
];

/** Runs until `isOver`, and gives the number of calls that failed. */
async function load(proxy, log, isOver) {
  const open = async () => {
    const redis = await connectTo(proxy);
    await redis.client('SETNAME', 'soak');
    return redis;
  };
  const pool = await Promise.all(Array.from({ length: CONNECTIONS }, open));
  const subscriber = await open();
  await subscriber.subscribe('news');
  let failed = 0;
  const fail = (error) => log(`failure ${++failed}: ${error.message}`);
  // Half of the connections say goodbye, and the others vanish while a command is out.
  const replace = async (at) => {
    const old = pool[at];
    pool[at] = await open();
    if (at % 2 === 0) return old.quit();
    old.blpop('nothing', 0).catch(() => {});
    await sleep(10);
    old.disconnect();
  };
  for (let tick = 0, sent = 0; !isOver(); tick++) {
    await replace(tick % CONNECTIONS).catch(fail);
    const calls = Array.from({ length: SENDERS }, () => {
      const at = sent++;
      return COMMANDS[at % COMMANDS.length](pool[at % CONNECTIONS], `key:${at % 1_000}`).catch(fail);
    });
    await Promise.all([...calls, sleep(TICK_MS - 10)]);
  }
  for (const redis of [...pool, subscriber]) redis.disconnect();
  return failed;
}

export async function soak([rig], { minutes = 20 }) {
  await rig.ready();
  const proxy = await rig.group.startProxy();
  const { pid } = proxy.process;
  let isOver = false;
  const watch = async () => {
    await sleep(Math.min(60_000, minutes * 15_000));
    const samples = [];
    const [startedAtMs, usedMs] = [performance.now(), processorMs(pid)];
    for (let move = 0; move < SWITCHOVERS; move++) {
      await rig.ready();
      await rig.switchOver();
      for (let taken = 0; taken < 9; taken++) {
        await sleep((minutes * 60_000) / SWITCHOVERS / 9);
        samples.push(memoryMiB(pid));
      }
      console.error(`  after ${move + 1} of ${SWITCHOVERS} switchovers: ${Math.round(samples.at(-1))} MiB`);
    }
    const cpuPercent = (100 * (processorMs(pid) - usedMs)) / (performance.now() - startedAtMs);
    return { minutes, rssMiB: memoryMiB(pid, 'VmHWM'), growthMiB: growth(samples), cpuPercent };
  };
  const log = (line) => console.error(`  ${line}`);
  const [figures, failed] = await Promise.all([watch().finally(() => (isOver = true)), load(proxy, log, () => isOver)]);
  return { ...figures, failed };
}
