import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import { matchesGlob } from '../../src/features/sentinel/glob.ts';
import { Child } from '../../src/tools/lab/child.ts';
import { freePort } from '../../src/tools/lab/ports.ts';
import { findProgram } from '../support/programs.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { scratchFile } from '../support/scratch.ts';
import { Wire } from './wire.ts';

/** The characters that are special to Redis, to a shell's globs or to a regular expression, and a few plain ones. */
const CHARACTERS = [...'abds-+|./!^$(){},"*?[]\\'];
const REAL_NAMES = [
  '+switch-master',
  '+sdown',
  '-odown',
  'client|list',
  'sentinel|is-primary-down-by-addr',
  'loglevel',
];

test.each([
  ['*', '+sdown', true],
  ['[-+]sdown', '-sdown', true],
  ['[^+]sdown', '+sdown', false],
  ['+s?ave*', '+slave', true],
  ['+[r-t]down', '+odown', false],
  ['\\*', '+', false],
  ['*-m*r', '+switch-master', true],
  ['switch-master', '+switch-master', false],
  [`${'*?'.repeat(60)}x`, 'a'.repeat(100), false],
])('the pattern %s against %s gives %s', (pattern, channel, matches) => {
  expect(matchesGlob(pattern, channel)).toBe(matches);
});

test.each(['*?', '*[a-z]', '*a'])('%s, repeated, does not take exponential time', (unit) => {
  expect(matchesGlob(`${unit.repeat(40)}X`, 'a'.repeat(100))).toBe(false);
});

test('a pattern, even a malformed one, matches the same names as in KEYS of a real Redis', async () => {
  const port = await freePort();
  const conf = scratchFile('redis.conf', `bind 127.0.0.1\nport ${port}\nsave ""\n`);
  const child = new Child([await findProgram('redis-server'), conf], process.env, () => {});
  onTestFinished(() => child.killWithChildren());
  const redis = await waitFor('Redis to listen', () => Wire.open(port));

  const pairs = CHARACTERS.flatMap((first) => CHARACTERS.map((second) => first + second));
  const names = [...CHARACTERS, ...pairs, ...REAL_NAMES].sort();
  expect(await redis.ask('MSET', ...names.flatMap((name) => [name, '']))).toBe('OK');

  const character = fc.constantFrom(...CHARACTERS);
  const characterClass = fc
    .tuple(fc.constantFrom('[', '[^'), fc.string({ unit: fc.oneof(character, fc.constant('-')), maxLength: 4 }))
    .map(([start, content]) => `${start}${content}]`);
  const element = fc.oneof(fc.constantFrom('*', '?'), character, characterClass, fc.constantFrom('down', 'list'));
  const property = fc.asyncProperty(fc.string({ unit: element, maxLength: 5 }), async (pattern) => {
    expect(names.filter((name) => matchesGlob(pattern, name))).toEqual((await redis.ask('KEYS', pattern)).sort());
  });
  await fc.assert(property, { seed: 26379, numRuns: 3000 });
});
