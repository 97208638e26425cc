import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { patientLookup } from '../../src/base/lookup.ts';

const at = (address) => [{ address, family: 4 }];

function setUp() {
  const asked = [];
  const lookup = promisify(patientLookup(() => new Promise((resolve, reject) => asked.push({ resolve, reject }))));
  return { asked, ask: () => lookup('store', { all: true }) };
}

test('with no earlier answer, a failure is passed on', async () => {
  const { asked, ask } = setUp();
  const answer = ask();
  asked[0].reject(new Error('ENOTFOUND'));
  await expect(answer).rejects.toThrow('ENOTFOUND');
});

test('while DNS hangs, one look-up waits and the last answer serves, until there is a new one', async () => {
  const { asked, ask } = setUp();
  const first = ask();
  asked[0].resolve(at('127.0.0.1'));
  expect(await first).toEqual(at('127.0.0.1'));

  expect(await Promise.all([ask(), ask(), ask()])).toEqual(Array(3).fill(at('127.0.0.1')));
  expect(asked).toHaveLength(2);

  const moved = ask();
  asked[1].resolve(at('127.0.0.2'));
  expect(await moved).toEqual(at('127.0.0.2'));
});
