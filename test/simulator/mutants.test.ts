import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bundleSimulator } from './bundle.js';
import { MUTANTS } from './mutants.js';

const SEEDS = Array.from({ length: 2000 }, (_, index) => index + 1);
const whole = await bundleSimulator();
const mutantsWith = (field) => Object.entries(MUTANTS).filter(([, mutant]) => field in mutant);

test.each(mutantsWith('only'))('without %s, the checkers catch a broken promise', async (_, { edits, only }) => {
  const { simulate } = await bundleSimulator(edits);
  const seed = SEEDS.find((each) => /^(P[1-4]|Identity|Answer)$/.test(simulate(each, { only }).violation?.promise));
  expect(seed).toBeDefined();
  expect(whole.simulate(seed, { only }).violation).toBeNull();
});

test.each(mutantsWith('transcript'))('without %s, its transcript changes', async (_, { edits, transcript }) => {
  const { play } = await bundleSimulator(edits);
  const text = readFileSync(join(import.meta.dirname, `../transcripts/${transcript}.txt`), 'utf8');
  expect(whole.play(text)).toBe(text);
  expect(play(text)).not.toBe(text);
});
