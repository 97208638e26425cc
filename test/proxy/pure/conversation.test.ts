import { describe, expect, test } from 'vitest';
import { CommandTable } from '../../../src/proxy/protocol/commands.ts';
import { textFrame } from '../../../src/proxy/protocol/frame.ts';
import { encode } from '../bytes/recording.ts';
import { commands, Talk } from './support.ts';

const OK = '+OK\r\n';
const scanned = (cursor) => `*2\r\n$${cursor.length}\r\n${cursor}\r\n*0\r\n`;

/** A conversation in which these requests have had these replies. */
function after(requests, replies, keepBytes?) {
  const talk = new Talk(keepBytes);
  talk.ask(...requests);
  talk.fromRedis(replies);
  return talk;
}

describe("a write's reply waits for a barrier", () => {
  test.each([
    ['a second MONITOR', ['MONITOR', 'MONITOR'], OK],
    ['a CLIENT REPLY that Redis reads only up to a zero byte', ['CLIENT REPLY OFF\0x'], ''],
    ['an ACK among the options of REPLCONF', ['REPLCONF capa eof ACK 0'], ''],
  ])('after %s, which gets no reply', (_name, requests, replies) => {
    const talk = after([...requests, 'RESET', 'SET k v', 'GET k'], `${replies}+RESET\r\n+wrote\r\n+read\r\n`);
    expect(talk.marked).toContain('+wrote');
  });

  test('after Redis 6.2 has put a push into the reply to EXEC', () => {
    const exec = `*1\r\n>3\r\n$7\r\nmessage\r\n$1\r\nc\r\n$2\r\nhi\r\n:1\r\n`;
    const requests = ['MULTI', 'PUBLISH c hi', 'EXEC', 'SET k v', 'GET k'];
    expect(after(requests, `${OK}+QUEUED\r\n${exec}+wrote\r\n+read\r\n`).marked.trim()).toBe('+wrote');
  });
});

describe('a WATCH that was lost in a move', () => {
  test('fails its transaction, and no other', () => {
    const talk = after(['WATCH k'], OK);
    talk.move();
    expect(talk.ask('MULTI', 'SET k v', 'EXEC', 'MULTI', 'EXEC')).toBe(encode('MULTI', 'SET k v'));
    expect(talk.fromRedis(`${OK}+QUEUED\r\n`)).toBe(encode('DISCARD', 'MULTI'));
    expect(talk.fromRedis(OK + OK)).toBe(encode('EXEC'));
    expect(talk.heard).toBe(`${OK}${OK}+QUEUED\r\n*-1\r\n${OK}`);
  });

  test.each([
    ['a request', `${encode('MULTI')}SET k v\v\r\n${encode('EXEC')}`, ''],
    ['a reply', encode('MULTI', 'HELLO 3', 'EXEC'), `${OK}+QUEUED\r\n`],
  ])('closes the connection if %s ends the framing before EXEC', (_name, requests, replies) => {
    const talk = after(['WATCH k'], OK);
    talk.move();
    expect(talk.fromClient(requests) + talk.fromRedis(replies)).not.toContain('EXEC');
    expect(talk.obstacle).toBe('cannot-move');
  });
});

describe('a move', () => {
  test('starts a scan again, also if the request has to be sent twice', () => {
    const talk = after(['SCAN 0'], scanned('17'));
    talk.memory.cursors.onMove();
    talk.move();
    expect(talk.ask('SCAN 17')).toBe(encode('SCAN 0'));
    expect(talk.move()).toBe(encode('SCAN 0'));
  });

  test("does not let a new scan use up another's new start", () => {
    const old = after(['SCAN 0'], scanned('17'));
    old.memory.cursors.onMove();
    old.move();
    const fresh = new Talk(undefined, { memory: old.memory });
    fresh.ask('SCAN 0');
    fresh.fromRedis(scanned('17'));
    expect([fresh.ask('SCAN 17'), old.ask('SCAN 17')]).toEqual([encode('SCAN 17'), encode('SCAN 0')]);
  });

  test('carries over only the settings that have succeeded inside a transaction', () => {
    const queued = ['GET k', 'SELECT 1', 'PUBLISH c hi', 'SELECT 99', 'CLIENT SETNAME me'];
    const exec = `*5\r\n$1\r\n-\r\n${OK}>1\r\n-pushed\r\n:1\r\n-ERR out of range\r\n${OK}`;
    const talk = after(['MULTI', ...queued, 'EXEC'], OK + '+QUEUED\r\n'.repeat(5) + exec);
    expect(talk.move()).toBe(encode('SELECT 1', 'CLIENT SETNAME me'));
  });

  test('knows a command that came before the first primary had told of its commands', () => {
    const talk = Object.assign(new Talk(undefined, { commands: new CommandTable() }), { gate: 'nothing' });
    talk.ask('BLPOP jobs 10');
    talk.around.commands = commands;
    Object.assign(talk, { gate: 'everything', nowMs: 4000 });
    expect([talk.move(), talk.conversation.isWorker]).toEqual([encode('BLPOP jobs 6'), true]);
  });

  test('gives a blocked command the time that it has left', () => {
    const talk = new Talk();
    talk.ask('BLPOP jobs 10');
    talk.nowMs = 4000;
    expect(talk.move('handover', true)).toBe(encode('BLPOP jobs 6'));
    talk.nowMs = 7500;
    expect(talk.move('handover', true)).toBe(encode('BLPOP jobs 2.5'));
  });

  test('never changes the key of an inline command', () => {
    const talk = new Talk();
    talk.fromClient('BLPOP "\\xff" 10\r\n');
    talk.nowMs = 4000;
    expect(talk.move('handover', true)).not.toContain('\xef\xbf\xbd');
  });

  test('does not send CLIENT CACHING once tracking is off', () => {
    const talk = after(['CLIENT TRACKING ON OPTIN', 'CLIENT CACHING YES', 'CLIENT TRACKING OFF'], OK.repeat(3));
    expect(talk.move()).toBe('');
  });

  test('never turns the replies of the new Redis off', () => {
    const talk = after(['MULTI', 'CLIENT REPLY OFF'], `${OK}+QUEUED\r\n`);
    expect(talk.move()).not.toContain('OFF');
  });
});

describe('the error for a request that has waited too long', () => {
  const error = textFrame('-MASTERDOWN\r\n');

  test('is given once for each', () => {
    const talk = Object.assign(new Talk(), { gate: 'nothing' });
    talk.ask('SET k v', 'GET k');
    expect([talk.conversation.failWaiting(error), talk.heard]).toEqual([true, '-MASTERDOWN\r\n'.repeat(2)]);
  });

  test.each([
    ['into the middle of a large reply', encode('GET k'), `$5000\r\n${'x'.repeat(2000)}`],
    ['ahead of the replies that are no longer counted', `*-1\r\n${encode('GET k')}`, ''],
  ])('is not put %s', (_name, requests, replies) => {
    const talk = new Talk(1000);
    talk.fromClient(requests);
    talk.fromRedis(replies);
    talk.gate = 'reads';
    talk.ask('SET k v');
    expect([talk.conversation.failWaiting(error), talk.heard]).toEqual([false, replies]);
  });
});

describe('a pipeline that is not answered', () => {
  test('takes no more memory as it grows', () => {
    const talk = new Talk(1000);
    const heldAfter = (count) => (
      talk.ask(...Array(count).fill(['GET k', 'SET k v']).flat()),
      talk.conversation.heldBytes
    );
    expect(heldAfter(10)).toBe(heldAfter(1000));
  });

  test('of transactions takes at most 16 MiB, whatever the keep limit is', () => {
    const talk = new Talk(1000);
    const isUnframedAfter = (count) => (
      talk.fromClient(encode('MULTI', 'EXEC').repeat(count)),
      talk.conversation.exchange.isUnframed
    );
    expect([isUnframedAfter(1000), isUnframedAfter(40_000), talk.conversation.heldBytes]).toEqual([false, true, 0]);
  });

  test('does not bring back the replies that the client has skipped', () => {
    const talk = new Talk(1000);
    talk.fromClient(encode('CLIENT REPLY SKIP', 'SET k v').repeat(40_000));
    talk.fromRedis(OK.repeat(80_000));
    expect(talk.heard.length).toBe(0);
  });
});
