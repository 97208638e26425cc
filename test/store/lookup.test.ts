import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { DnsCache } from '../../src/base/dns-cache.ts';

const at = (address) => [{ address, family: 4 }];

function setUp() {
  const asked = [];
  const cache = new DnsCache(() => new Promise((resolve, reject) => asked.push({ resolve, reject })));
  const lookup = promisify(cache.socketLookup);
  return { cache, asked, ask: () => lookup('store', { all: true }) };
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
  asked[0].resolve(['127.0.0.1']);
  expect(await first).toEqual(at('127.0.0.1'));

  expect(await Promise.all([ask(), ask(), ask()])).toEqual(Array(3).fill(at('127.0.0.1')));
  expect(asked).toHaveLength(2);

  const moved = ask();
  asked[1].resolve(['127.0.0.2']);
  expect(await moved).toEqual(at('127.0.0.2'));
});

test('sockets and peers share look-ups and answers, and only peers get IPv4 first', async () => {
  const { cache, asked, ask } = setUp();
  const answers = Promise.all([ask(), cache.resolve('store')]);
  asked[0].resolve(['::1', '127.0.0.1']);
  expect(await answers).toEqual([
    [{ address: '::1', family: 6 }, ...at('127.0.0.1')],
    ['127.0.0.1', '::1'],
  ]);
  expect(asked).toHaveLength(1);

  const [connecting, querying] = [ask(), cache.query('store')];
  asked[1].reject(new Error('EAI_AGAIN'));
  await expect(querying).rejects.toThrow('EAI_AGAIN');
  expect(await connecting).toHaveLength(2);
  expect(cache.known('store')).toHaveLength(2);
});
