import { expect, test } from 'vitest';
import { bundleSimulator } from './bundle.js';

const SEEDS = Number(process.env.SIMULATOR_SEEDS ?? 500);
const { simulate } = await bundleSimulator();

test.each([1, 501, 1001, 1501])(`the core keeps every promise under ${SEEDS} seeds from %i`, async (first) => {
  let elections = 0;
  for (let seed = first; seed < first + SEEDS; seed++) {
    const result = simulate(seed);
    if (result.violation) {
      const { timeline } = simulate(seed, { traced: true });
      expect.fail(`${timeline.join('\n')}\n\nTo run it again: npm run simulate -- --seed ${seed}`);
    }
    elections += result.elections;
    if (seed % 100 === 0) await new Promise(setImmediate);
  }
  // The faults must bite: founding alone is one election a seed.
  expect(elections).toBeGreaterThan(1.5 * SEEDS);
});

test('a seed always gives the same run', () => {
  const { timeline } = simulate(7, { traced: true });
  expect(timeline.length).toBeGreaterThan(10);
  expect(simulate(7, { traced: true }).timeline).toEqual(timeline);
});
