// Random streams of requests. Their replies depend on no clock and no chance, and none of them blocks.
import fc from 'fast-check';
import { encode, list } from './recording.ts';

const COMMANDS = list(`
  PING; ECHO message; GET k; SET k 1; INCR k; DEL k; RPUSH l message c hi; LRANGE l 0 -1; HSET h a 1; HGETALL h; ZADD z 1.5 a
  ZSCORE z a; HSCAN h 0; EVAL return(1) 0; EVAL return(redis.call('incr','k')) 0; NO-SUCH; GET; SELECT 1; SELECT 99; AUTH no
  EXEC; EXEC; EXEC now; DISCARD; WATCH k; UNWATCH; RESET; QUIT; HELLO 2; HELLO 3; HELLO 3; HELLO 4; CLIENT; PUBLISH c hi
  SPUBLISH c hi; CLIENT SETNAME me; CLIENT GETNAME; REPLCONF ACK 0; CLIENT REPLY ON; CLIENT REPLY maybe`);

/**
 * No stream has both, since there the proxy differs. Inside a transaction, CLIENT REPLY OFF makes Redis leave replies
 * out of the array that EXEC has begun, and the proxy gives it whole. Redis 6.2.6 also holds pushes back, and the proxy,
 * like later releases, does not.
 */
const EITHER = [
  list(`
    MULTI; MULTI; MULTI; SUBSCRIBE c; SUBSCRIBE c c; SUBSCRIBE; UNSUBSCRIBE; UNSUBSCRIBE c d; PSUBSCRIBE c*; PUNSUBSCRIBE
    SSUBSCRIBE c; SUNSUBSCRIBE; CLIENT TRACKING ON; CLIENT TRACKING OFF`),
  list('CLIENT REPLY OFF; CLIENT REPLY SKIP; CLIENT REPLY SKIP; CLIENT REPLY SKIP; CLIENT REPLY ON'),
];

const inline = (command) => command.replace(/\S*'\S*/, '"$&"');
const forms = [
  encode,
  encode,
  (command) => `${inline(command)}\r\n`,
  (command) => `${inline(command).toLowerCase()}\n`,
];

const requests = fc.constantFrom(...EITHER).chain((more) => {
  const request = fc.tuple(fc.constantFrom(...COMMANDS, ...more), fc.constantFrom(...forms));
  return fc.array(
    request.map(([command, form]) => form(command)),
    { maxLength: 25, size: 'max' },
  );
});

const NOISE = [...'\r\n\0\t\v "\'\\*$-+019x\xff', '', '\r\n', '*0\r\n', '*-1\r\n', '\xc2\xa0'];
const mutation = fc.record({ at: fc.nat(), removed: fc.nat(2), added: fc.constantFrom(...NOISE) });

function mutate(text, { at, removed, added }) {
  const start = at % (text.length + 1);
  return text.slice(0, start) + added + text.slice(start + removed);
}

/**
 * It finishes the last request. The proxy holds an unfinished one back, so Valkey's error for a wrong line end in it
 * comes only once the rest has.
 */
const ENDING = '\r\n'.repeat(200);

export const requestStream = fc
  .tuple(requests, fc.oneof(fc.constant([]), fc.array(mutation, { maxLength: 3 })))
  .map(([texts, mutations]) => mutations.reduce(mutate, texts.join('')) + ENDING);
