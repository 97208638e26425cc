import { createHash } from 'node:crypto';
import { describe, expect, test } from 'vitest';
import { ClientIds } from '../../../src/proxy/memory/client-ids.ts';
import { Cursors } from '../../../src/proxy/memory/cursors.ts';
import { Scripts } from '../../../src/proxy/memory/scripts.ts';
import { Talk } from './support.ts';

const shaOf = (body) => createHash('sha1').update(body).digest('hex');

describe('the scripts', () => {
  test('are at most 1,000, and the least recently used make room', () => {
    const scripts = new Scripts();
    for (let n = 0; n < 1000; n++) scripts.add(`return ${n}`);
    scripts.noteUse(shaOf('return 0'));
    scripts.add('return 1');
    scripts.add('return 1000');
    const kept = scripts.all().map(String);
    expect(kept).toHaveLength(1000);
    expect([0, 1, 2, 3, 1000].filter((n) => !kept.includes(`return ${n}`))).toEqual([2]);
  });

  test('take at most 4 MiB, and all of that again after a flush', () => {
    const scripts = new Scripts();
    for (let round = 0; round < 2; round++) {
      scripts.clear();
      for (const letter of 'abcdef') scripts.add(letter.repeat(2 ** 20));
      expect(scripts.all().map((body) => body.toString('latin1', 0, 1))).toEqual([...'cdef']);
    }
  });

  test.each([
    [['SCRIPT LOAD body'], '$3\r\nsha\r\n', ['body']],
    [['EVAL body 0'], ':1\r\n', ['body']],
    [['EVAL body 0'], '-ERR failed script: sha, on @user_script:1.\r\n', ['body']],
    [['EVAL body 0', 'SCRIPT LOAD body'], '-NOPERM no\r\n-NOAUTH no\r\n', []],
    [['EVAL body 0', 'SCRIPT FLUSH'], ':1\r\n+OK\r\n', []],
    [['EVAL body 0', 'SCRIPT FLUSH'], ':1\r\n-NOPERM no\r\n', ['body']],
  ])('after %j got %j are %j', (requests, replies, kept) => {
    const talk = new Talk();
    talk.ask(...requests);
    talk.fromRedis(replies);
    expect(talk.memory.scripts.all().map(String)).toEqual(kept);
  });

  test('count as used whatever the case of their digest is', () => {
    const talk = new Talk();
    talk.ask('EVAL first 0', 'EVAL second 0', `EVALSHA ${shaOf('first').toUpperCase()} 0`);
    talk.fromRedis(':1\r\n'.repeat(3));
    expect(talk.memory.scripts.all().map(String)).toEqual(['second', 'first']);
  });
});

describe('the cursors', () => {
  test('start a scan again once for each scan that a move has cut', () => {
    const cursors = new Cursors();
    for (const words of ['SCAN 0', 'SCAN 0', 'HSCAN h 0']) cursors.onScanned(words.split(' '), '17', {});
    cursors.onScanned(['SSCAN', 'ended', '0'], '17', {});
    cursors.onScanned(['SSCAN', 'ended', '17'], '0', {});
    expect(cursors.restartIfStale(['SCAN', '17'], {})).toBeNull();
    cursors.onMove();
    cursors.onMove();
    const asked = ['SSCAN ended 17', 'HSCAN other 17', 'HSCAN h 17', 'scan 17 COUNT 17', 'SCAN 17', 'SCAN 17'];
    const restarts = asked.map((words) => cursors.restartIfStale(words.split(' '), {})?.join(' '));
    expect(restarts).toEqual([undefined, undefined, 'HSCAN h 0', 'scan 0 COUNT 17', 'SCAN 0', undefined]);
  });

  test('are at most 10,000 across moves, and the oldest make room', () => {
    const cursors = new Cursors();
    for (let n = 1; n <= 25_000; n++) {
      cursors.onScanned(['SCAN', '0'], String(n), {});
      if (n % 12_500 === 0) cursors.onMove();
    }
    const isStale = (n) => cursors.restartIfStale(['SCAN', String(n)], {}) !== null;
    expect([1, 12_500, 15_000, 15_001, 25_000].filter(isStale)).toEqual([15_001, 25_000]);
  });
});

describe('the ids of clients', () => {
  test('are translated only where a command takes an id, and only once they have changed', () => {
    const ids = new ClientIds();
    const id = ids.add('7');
    const translate = (text) => ids.translate(text.split(' '))?.join(' ');
    expect(translate('CLIENT UNBLOCK 7')).toBeUndefined();
    id.current = '9';
    expect(translate('CLIENT unblock 7 ERROR')).toBe('CLIENT unblock 9 ERROR');
    expect(translate('CLIENT KILL USER id id 7')).toBe('CLIENT KILL USER id id 9');
    expect(
      ['CLIENT KILL MAXAGE 7', 'CLIENT KILL 7', 'CLIENT UNBLOCK 8'].flatMap((text) => translate(text) ?? []),
    ).toEqual([]);
    id.current = null;
    expect(translate('CLIENT KILL ID 7')).toBe(`CLIENT KILL ID ${Number.MAX_SAFE_INTEGER}`);
  });

  test('are forgotten when a connection asks again, and when it ends', () => {
    const talk = new Talk();
    const translate = (id) => talk.memory.clientIds.translate(['CLIENT', 'UNBLOCK', id])?.[2];
    talk.ask('CLIENT ID');
    talk.fromRedis(':7\r\n');
    talk.move();
    talk.fromRedis(':9\r\n');
    expect(translate('7')).toBe('9');
    talk.ask('CLIENT ID');
    talk.fromRedis(':9\r\n');
    talk.conversation.end();
    expect([translate('7'), translate('9')]).toEqual([undefined, undefined]);
  });
});
