import { setFlagsFromString } from 'node:v8';

/** Node ships these compiled, but compiles them afresh, function by function, if they load after any flag was set. */
const BUILT_INS = [
  'child_process',
  'crypto',
  'dns/promises',
  'fs/promises',
  'http',
  'https',
  'net',
  'os',
  'perf_hooks',
  'readline',
  'stream/consumers',
  'timers/promises',
  'tls',
];

/** V8's defaults suit a busy program. An agent is idle for days, and then in a hurry for a few milliseconds. */
const FLAGS = [
  // Its work is too sparse to repay an optimizing compiler, which a failover would set off at the worst moment.
  '--no-opt',
  '--no-maglev',
  // What a failover runs stays compiled, and learns from its first call.
  '--no-flush-bytecode',
  '--no-lazy-feedback-allocation',
  // Its young objects are few, and on a busy host it would wait for the helping threads.
  '--no-parallel-scavenge',
];

/** Loads the agent's code, and sets the engine up for it. */
export async function loadTuned<T>(load: () => Promise<T>): Promise<T> {
  for (const name of BUILT_INS) process.getBuiltinModule(name);
  // Loading would grow the young generation by up to 30 MiB, for minutes.
  setFlagsFromString('--semi-space-growth-factor=1');
  // Otherwise the first failover would stop to compile each function that it is the first to call.
  setFlagsFromString('--no-lazy');
  const loaded = await load();
  setFlagsFromString('--lazy');
  for (const flag of FLAGS) setFlagsFromString(flag);
  collectEarly(true);
  return loaded;
}

/** An agent makes garbage so slowly that V8 would let it gather for hours. This collects early, in short steps. */
export function collectEarly(on: boolean): void {
  setFlagsFromString(`--incremental-marking-soft-trigger=${on ? 15 : 0}`);
}
