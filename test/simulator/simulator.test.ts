import { expect, test } from 'vitest';
import { bundleSimulator } from './bundle.js';

const SEEDS = 2000;
const { simulate } = await bundleSimulator();

test(`the core keeps every promise under ${SEEDS} seeds`, async () => {
  let elections = 0;
  for (let seed = 1; seed <= SEEDS; seed++) {
    const result = simulate(seed);
    if (result.violation) {
      const { timeline } = simulate(seed, { traced: true });
      expect.fail(`${timeline.join('\n')}\n\nTo run it again: npm run simulate -- --seed ${seed}`);
    }
    elections += result.elections;
    if (seed % 100 === 0) await new Promise(setImmediate);
  }
  // The faults must bite: founding alone is one election a seed.
  expect(elections).toBeGreaterThan(2 * SEEDS);
});

test('a seed always gives the same run', () => {
  const { timeline } = simulate(7, { traced: true });
  expect(timeline.length).toBeGreaterThan(10);
  expect(simulate(7, { traced: true }).timeline).toEqual(timeline);
});
