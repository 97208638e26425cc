import { setImmediate as nextTurn } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { GroupQueue } from '../../src/operator/queue.ts';

test('sockets are read between passes, also when a round over all groups takes longer than their rest', async () => {
  const [groups, rounds] = [50, 4];
  let passes = 0;
  // A pass that finds nothing to do makes no request, and only takes processor time.
  const queue = new GroupQueue(async () => {
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1);
    return ++passes < groups * rounds ? 5 : null;
  }, expect.unreachable);
  for (let index = 0; index < groups; index++) queue.wake(`east/group-${index}`, 0);
  queue.start();

  while (passes < groups * rounds) {
    const before = passes;
    await nextTurn();
    expect(passes - before).toBeLessThanOrEqual(16);
  }
});
