import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { CallTimer } from '../../src/adapters/api-client/call-timer.ts';
import { API_SERVER_PATIENCE } from '../../src/adapters/kubernetes/client.ts';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const NEVER = 1e9;

/** Makes a call whose first try and repeats take these times, and gives how long it took. */
async function timeCall(timer, firstMs, repeatMs) {
  const startedMs = Date.now();
  const answer = (ms, signal) =>
    new Promise((resolve) => {
      const waiting = setTimeout(resolve, ms);
      signal.addEventListener('abort', () => clearTimeout(waiting));
    });
  const took = timer
    .untilAnswered((signal, isRepeat) => answer(isRepeat ? repeatMs : firstMs, signal))
    .then(
      () => Date.now() - startedMs,
      () => 'no answer',
    );
  await vi.runAllTimersAsync();
  return took;
}

test.each([
  ['a dead server costs a quarter of a second', 5, [NEVER, 5], 255],
  ['a slow server is waited for', 5, [1_800, 1_800], 1_800],
  ['a slow server takes over from a dead one', 5, [NEVER, 1_200], 1_450],
  ['one slow answer does not end the repeats', 1_400, [NEVER, 5], 1_005],
])('%s', async (_, earlierMs, [firstMs, repeatMs], expectedMs) => {
  const timer = new CallTimer();
  await timeCall(timer, earlierMs, earlierMs);
  expect(await timeCall(timer, firstMs, repeatMs)).toBe(expectedMs);
});

/** Calls a store that answers nothing, one call after another, and gives the times at which tries were sent. */
async function triesInSilence(timer, calls) {
  const sentAtMs = [];
  for (let call = 0; call < calls; call++) {
    timer.untilAnswered(() => new Promise(() => sentAtMs.push(Date.now()))).catch(() => {});
    await vi.runAllTimersAsync();
  }
  return sentAtMs.map((atMs) => atMs - sentAtMs[0]);
}

test('a store that answers nothing is asked less and less often, but within each second', async () => {
  const timer = new CallTimer();
  await timeCall(timer, 5, 5);
  expect(await triesInSilence(timer, 2)).toEqual([0, 250, 750, 1_500, 2_000, 2_750, 3_500, 4_250, 5_000, 5_750]);
});

test('an overloaded Kubernetes API gets a try every four seconds in the end', async () => {
  const timer = new CallTimer(API_SERVER_PATIENCE);
  await timeCall(timer, 5, 5);
  expect(await triesInSilence(timer, 4)).toEqual([0, 500, 1_500, 2_000, 4_000, 6_000, 10_000, 14_000, 18_000]);
});

test('the first answer after a silence brings the quick repeats back', async () => {
  const timer = new CallTimer(API_SERVER_PATIENCE);
  await triesInSilence(timer, 3);
  await timeCall(timer, 5, 5);
  expect(await timeCall(timer, NEVER, 5)).toBe(505);
});
