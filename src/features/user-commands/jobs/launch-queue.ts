import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';

/** For each millisecond that one launch has taken, the next launch waits this many. */
const REST_FACTOR = 4;
const LONGEST_REST_MS = 1000;

let nextTurnDue: Promise<void> = Promise.resolve();

/**
 * Resolves when the caller may start a process. Starting one blocks the event loop for milliseconds, and far longer on
 * a busy host. So jobs take turns, and leave most of the time to heartbeats and the store. The caller must start its
 * process at once, without another `await`, or the launch is not timed.
 */
export function turnToLaunch(): Promise<void> {
  const turn = nextTurnDue;
  nextTurnDue = turn.then(async () => {
    const startedAtMs = performance.now();
    await nextTurn();
    await sleep(Math.min(LONGEST_REST_MS, REST_FACTOR * (performance.now() - startedAtMs)));
  });
  return turn;
}
