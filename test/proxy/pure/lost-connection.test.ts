// X3 and X5, with the connection to Redis lost at every point of a conversation.
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { encode } from '../bytes/recording.ts';
import { fuzzing } from '../fuzzing.ts';
import { ModelConnection, WRITES } from './model.ts';
import { Talk } from './support.ts';

const LARGE = 'x'.repeat(1500);
const READS = ['GET #', 'GET #', 'GET', 'SELECT 1', 'SELECT 2'];
const ANY = [...READS, ...WRITES.map((name) => `${name} #`), 'PUBLISH #', `SET # ${LARGE}`, `GET # ${LARGE}`];

/** Each # becomes a number, and these rise. */
function scriptOf(commands, others) {
  const one = fc.constantFrom(...commands);
  const transaction = fc
    .tuple(fc.array(fc.oneof({ arbitrary: one, weight: 9 }, fc.constant('MULTI')), { maxLength: 3 }), fc.nat(4))
    .map(([queued, end]) => ['MULTI', ...queued, end === 0 ? 'DISCARD' : 'EXEC']);
  return fc
    .array(fc.oneof(one, one, transaction, fc.constantFrom(...others)), { minLength: 1, maxLength: 6 })
    .map((parts) => ['HELLO 3', ...parts.flat()].map((command, at) => command.replace('#', at)));
}

const REPLY_MODES = ['ON', 'OFF', 'SKIP'].map((mode) => `CLIENT REPLY ${mode}`);
const anyScript = scriptOf(ANY, [...REPLY_MODES, 'SUBSCRIBE a b', 'EXEC', 'DISCARD']);

/** In each turn the client sends so many bytes, Redis runs so many requests, and so many bytes of replies arrive. */
const pace = fc.record({
  sent: fc.constantFrom(23, 60, 700, Infinity),
  run: fc.constantFrom(1, 2, 100),
  arrived: fc.constantFrom(11, 40, 700, Infinity),
  /** Redis goes on to run what it has been sent, after the proxy has lost it. */
  runsOn: fc.boolean(),
});

function directly(script) {
  const ran = [];
  const redis = new ModelConnection(ran);
  redis.input = encode(...script);
  while (redis.step());
  return { ran, heard: redis.output };
}

/** Plays a script, and loses the connection before the events with these numbers. */
function play(script, { sent, run, arrived, runsOn }, { keepBytes, writableFor = Infinity }, losses) {
  const talk = new Talk(keepBytes);
  const ran = [];
  let unsent = encode(...script);
  let redis = Object.assign(new ModelConnection(ran), { writableFor });
  let events = 0;

  function lose() {
    while (runsOn && redis.step());
    redis = new ModelConnection(ran);
    redis.input = talk.move();
  }
  function event(happen) {
    if (losses.includes(events++)) lose();
    if (talk.obstacle) return;
    happen();
    if (talk.conversation.exchange.outcome) lose();
  }
  // The middle of a large value is all alike, and is passed over in large steps.
  const sizeOf = (text, size) => Math.max(size, /^x{0,700}/.exec(text)[0].length);

  while (!talk.obstacle && (unsent || redis.input || redis.output)) {
    if (events > 10_000) expect.fail('The conversation does not end.');
    if (unsent) {
      event(() => {
        const size = sizeOf(unsent, sent);
        redis.input += talk.fromClient(unsent.slice(0, size));
        unsent = unsent.slice(size);
      });
    }
    for (let count = 0; count < run && redis.step(); count++);
    if (redis.output) {
      event(() => {
        const bytes = redis.output.slice(0, sizeOf(redis.output, arrived));
        redis.output = redis.output.slice(bytes.length);
        if (bytes) redis.input += talk.fromRedis(bytes);
      });
    }
  }
  return { talk, ran, events };
}

/** Checks the run with no loss, and then one with a loss before each event, and another soon after. */
function atEveryPoint(script, speeds, options, gap, check) {
  const whole = play(script, speeds, options, []);
  check(whole, false);
  for (let at = 0; at < whole.events; at++) check(play(script, speeds, options, [at, at + gap]), true);
}

const numbersAfter = (word, text) =>
  [...text.matchAll(new RegExp(`(?:${word}) #(\\d+) `, 'g'))].map(([, n]) => Number(n));
const isRising = (numbers) => numbers.every((number, at) => at === 0 || number > numbers[at - 1]);

function expectSafe({ talk, ran }) {
  expect(ran, 'what may have written runs once, and in order').toSatisfy(isRising);
  expect(numbersAfter('wrote|answered', talk.heard), 'replies stay in order').toSatisfy(isRising);
  const acknowledged = numbersAfter('wrote', talk.heard);
  expect(numbersAfter('wrote', talk.marked), "each write's reply waits for a barrier").toEqual(acknowledged);
}

const gap = fc.constantFrom(1, 2, 5, Infinity);
const keepBytes = fc.constantFrom(1200, 2 ** 20);

test('the client sees what it would see directly, or the start of that and a close', () => {
  const holds = (script, speeds, options, later) => {
    const direct = directly(script);
    atEveryPoint(script, speeds, options, later, (played, wasLost) => {
      const { talk, ran } = played;
      expectSafe(played);
      if (wasLost && talk.obstacle) return expect(direct.heard.slice(0, talk.heard.length)).toBe(talk.heard);
      expect({ ran, heard: talk.heard }).toEqual(direct);
    });
  };
  fc.assert(fc.property(anyScript, pace, fc.record({ keepBytes }), gap, holds), fuzzing(80));
}, 0);

test('a client that only reads is never closed', () => {
  const holds = (script, speeds, later) =>
    atEveryPoint(script, speeds, { keepBytes: 2 ** 20 }, later, ({ talk }) => {
      expect([talk.obstacle, talk.heard, talk.marked.trim()]).toEqual([null, directly(script).heard, '']);
    });
  fc.assert(fc.property(scriptOf(READS, REPLY_MODES), pace, gap, holds), fuzzing(30));
}, 0);

test('when Redis begins to refuse writes, each runs once or the client is told', () => {
  const holds = (script, speeds, options, later) =>
    atEveryPoint(script, speeds, options, later, (played) => {
      const { talk, ran } = played;
      expectSafe(played);
      if (!talk.obstacle && !talk.heard.includes('READONLY'))
        expect({ ran, heard: talk.heard }).toEqual(directly(script));
    });
  const options = fc.record({ keepBytes, writableFor: fc.nat(8) });
  fc.assert(fc.property(scriptOf(ANY, ['SUBSCRIBE a b', 'EXEC']), pace, options, gap, holds), fuzzing(60));
}, 0);
