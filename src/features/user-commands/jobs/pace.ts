import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

/** For each millisecond that a start has taken, the next waits this many. */
const REST_FACTOR = 4;
const LONGEST_REST_MS = 1000;

let rested: Promise<void> = Promise.resolve();

/**
 * Starting a process blocks the event loop: for milliseconds, and for far longer on a busy host. So jobs take turns,
 * and leave most of the time to heartbeats and the store. Start the process at once, without another `await`.
 */
export function turnToLaunch(): Promise<void> {
  const turn = rested;
  rested = turn.then(async () => {
    const startedAtMs = performance.now();
    await nextTurn();
    await sleep(Math.min(LONGEST_REST_MS, REST_FACTOR * (performance.now() - startedAtMs)));
  });
  return turn;
}
