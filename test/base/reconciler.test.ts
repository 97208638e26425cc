import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Reconciler } from '../../src/base/reconciler.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

/** `work` is given the number of the pass. `times` has the moment at which each began. */
function reconcilerOf(work) {
  const [times, errors, sinceMs] = [[], [], Date.now()];
  const pass = async () => work(times.push(Date.now() - sinceMs));
  const reconciler = new Reconciler({
    pass,
    backoff: { firstMs: 100, longestMs: 800 },
    onError: (e) => errors.push(e),
  });
  return { reconciler, times, errors };
}

const takes = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
const fail = () => {
  throw new TypeError('A bug.');
};

test('any number of requests during a pass cause one more', async () => {
  const { reconciler, times } = reconcilerOf(() => takes(50).then(() => null));
  for (const delayMs of [0, 10, 10, 10]) {
    await vi.advanceTimersByTimeAsync(delayMs);
    reconciler.wake();
  }
  await vi.advanceTimersByTimeAsync(1000);
  expect(times).toEqual([0, 50]);
});

test('the wait doubles up to its limit, and starts afresh only after a pass has worked', async () => {
  const { reconciler, times } = reconcilerOf((count) => (count === 7 ? 1000 : fail()));
  reconciler.wake();
  await vi.advanceTimersByTimeAsync(350);
  reconciler.wake();
  await vi.advanceTimersByTimeAsync(3600);
  expect(times).toEqual([0, 100, 300, 350, 1150, 1950, 2750, 3750, 3850]);
});

test('a failure is reported though another pass is due, but not after the stop', async () => {
  const { reconciler, errors } = reconcilerOf(() => takes(50).then(fail));
  reconciler.wake();
  await vi.advanceTimersByTimeAsync(10);
  reconciler.wake();
  await vi.advanceTimersByTimeAsync(60);
  const stopped = reconciler.stop();
  await vi.advanceTimersByTimeAsync(1000);
  await stopped;
  expect(errors).toHaveLength(1);
});
