import { expect, test } from 'vitest';
import { backlogFor, parseBytes } from '../../src/adapters/redis/backlog.ts';

test.each([
  ['0', 64],
  ['8mb', 1],
  ['64MB', 4],
  ['100m', 5],
  ['268435456', 16],
  ['16gb', 64],
])('a maxmemory of %s leaves the backlog %i MiB', (maxmemory, mebibytes) => {
  expect(backlogFor(parseBytes(maxmemory)) / 2 ** 20).toBe(mebibytes);
});

test("the lower of maxmemory and the container's limit counts", () => {
  expect([backlogFor(0, 2 ** 28), backlogFor(2 ** 27, 2 ** 28)]).toEqual([2 ** 24, 2 ** 23]);
});
