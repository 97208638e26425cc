import { describe, expect, test } from 'vitest';
import { ClientRequest } from '../../../src/proxy/conversation/requests.ts';
import { withTimeLeft } from '../../../src/proxy/conversation/time-left.ts';
import * as verdicts from '../../../src/proxy/conversation/verdicts.ts';
import { requestFrame, textFrame } from '../../../src/proxy/protocol/frame.ts';
import { encode } from '../bytes/recording.ts';
import { bytesOf, commands } from './support.ts';

function requestOf(text) {
  const frame = requestFrame(text.split(' '));
  return new ClientRequest(commands.commandOf(frame, true), frame, 'whole', 0);
}

const READONLY = "-READONLY You can't write against a read only replica.";

describe('the verdicts', () => {
  test.each([
    ['everything', ['GET', 'SELECT', 'SET', 'PUBLISH', 'EVAL', 'UNKNOWN']],
    ['reads', ['GET', 'SELECT']],
    ['nothing', []],
  ])('a gate for %s lets %j pass', (gate, passing) => {
    const all = ['GET', 'SELECT', 'SET', 'PUBLISH', 'EVAL', 'UNKNOWN'];
    expect(all.filter((name) => verdicts.passes(gate, requestOf(name)))).toEqual(passing);
  });

  test.each([
    ['GET, PING, SELECT, SUBSCRIBE', 'none', true],
    ['GET, SET', 'none', false],
    ['PUBLISH', 'none', false],
    ['EVAL', 'none', false],
    ['UNKNOWN', 'none', false],
    ['MULTI, GET, EXEC', 'none', true],
    // Redis may have refused the MULTI, and then has run the SET.
    ['MULTI, SET', 'none', false],
    ['SET', 'reads', true],
    ['GET, EXEC', 'reads', true],
    ['SET, EXEC', 'reads', false],
    ['EXEC, SET', 'reads', false],
    ['EXEC', 'writes', false],
    ['SET, DISCARD, GET', 'writes', true],
    ['DISCARD, SET', 'writes', false],
    ['RESET, SET', 'writes', false],
  ])('%s, with %s queued, may be sent again: %s', (list, queued, isRepeatable) => {
    const open = queued === 'none' ? null : { isRepeatable: queued === 'reads' };
    expect(verdicts.areRepeatable(list.split(', ').map(requestOf), open)).toBe(isRepeatable);
  });

  test.each([
    ['SET', READONLY, true, true],
    ['SET', '-NOREPLICAS Not enough good replicas to write.', true, true],
    [
      'BLPOP',
      '-UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)',
      true,
      true,
    ],
    ['EXEC', `-EXECABORT Transaction discarded because of: ${READONLY.slice(1)}`, true, true],
    ['EXEC', '-EXECABORT Transaction discarded because of previous errors.', false, true],
    ['SET', '+QUEUED', false, true],
    ['GET', '$-1', false, true],
    ['BLPOP', '-UNBLOCKED client unblocked via CLIENT UNBLOCK', false, false],
    ['SET', '-OOM command not allowed', false, false],
    ['SET', '+READONLY is only a text', false, false],
    ['EXEC', '*0', false, false],
    // DEBUG ERROR gives any error that it is asked for.
    ['DEBUG', READONLY, false, false],
    // A script can write, and then give any reply.
    ['EVAL', READONLY, false, false],
    ['FCALL', '+QUEUED', false, false],
  ])('%s that got %s was refused: %s, and left no trace: %s', (name, text, isRefusal, hasLeftNoTrace) => {
    const [request, reply] = [requestOf(name), textFrame(`${text}\r\n`)];
    expect(verdicts.isRefusal(request, reply)).toBe(isRefusal);
    expect(verdicts.hasLeftNoTrace(request, reply)).toBe(hasLeftNoTrace);
  });

  test.each([
    ['asksForJob', ['BLPOP']],
    ['mayFollowRefusal', ['GET', 'SET', 'BLPOP', 'SELECT', 'MULTI']],
    ['canFailAlone', ['GET', 'SET', 'BLPOP', 'XREAD', 'WAIT']],
  ])('%s holds for %j', (verdict, expected) => {
    const all = ['GET', 'SET', 'BLPOP', 'XREAD', 'WAIT', 'SELECT', 'MULTI', 'SUBSCRIBE'];
    expect(all.filter((name) => verdicts[verdict](requestOf(name)))).toEqual(expected);
  });
});

test.each([
  ['BLPOP a b 5', 'BLPOP a b 3.5'],
  ['BLMOVE a b LEFT LEFT 1.75', 'BLMOVE a b LEFT LEFT 0.25'],
  ['BZMPOP 2 1 z MIN', 'BZMPOP 0.5 1 z MIN'],
  ['WAIT 1 2000', 'WAIT 1 500'],
  ['XREAD COUNT 1 block 2000 STREAMS s $', 'XREAD COUNT 1 block 500 STREAMS s $'],
  ['XREADGROUP GROUP block 9000 BLOCK 2000 STREAMS s >', 'XREADGROUP GROUP block 9000 BLOCK 500 STREAMS s >'],
  // A timeout of 0 would be for ever.
  ['BLPOP a 1.5', 'BLPOP a 0.01'],
  ['WAIT 1 1000', 'WAIT 1 10'],
  ['BLPOP a 0', null],
  ['BLPOP a -5', null],
  ['BLPOP a soon', null],
  ['BLPOP', null],
  ['WAIT 1 2000.5', null],
  ['XREAD STREAMS block 2000', null],
  ['XREAD BLOCK', null],
  ['MODULE.BPOP a 5', null],
])('after 1.5 s, %s has the time left of %s', (given, expected) => {
  const words = given.split(' ');
  const frame = withTimeLeft(words[0].toLowerCase(), words, 1500);
  expect(frame && bytesOf(frame)).toBe(expected && encode(expected));
});
