import fc from 'fast-check';
import { expect, test } from 'vitest';
import { MAX_REQUEST_BYTES, MAX_WORDS, parseRequest } from '../../src/features/sentinel/request.ts';
import { request } from './wire.ts';

const seeded = { seed: 26379, numRuns: 1000 };
const bytes = (text) => Buffer.from(text, 'latin1');
const word = fc.uint8Array({ maxLength: 20 }).map((array) => Buffer.from(array).toString('latin1'));
const fragment = fc.constantFrom('*', '$', '\r\n', '\r', '\n', '-', '0', '1', '2', '99999999999', '"', "'", '\\', ' ');
const valid = fc.array(word, { maxLength: 4 }).map((words) => request(...words));
const damaged = fc
  .tuple(valid, fc.nat(30), fc.nat(3), fc.oneof(fragment, word))
  .map(([text, at, cut, insert]) => text.slice(0, at) + insert + text.slice(at + cut));
const noise = fc.array(fc.oneof(fragment, word, valid, damaged), { maxLength: 6 }).map((parts) => parts.join(''));

test('a request of any bytes is read back exactly, and not before it is whole', () => {
  const property = fc.property(fc.array(word, { maxLength: 6 }), noise, fc.nat(), (words, rest, cut) => {
    const text = request(...words);
    expect(parseRequest(bytes(text + rest))).toEqual({ kind: 'request', words, bytes: text.length });
    expect(parseRequest(bytes(text.slice(0, cut % text.length)))).toEqual({ kind: 'incomplete' });
  });
  fc.assert(property, seeded);
});

test('noise gets the same result however it is split, and a request always uses up input', () => {
  const property = fc.property(noise, fc.nat(), (text, cut) => {
    const whole = parseRequest(bytes(text));
    const part = parseRequest(bytes(text.slice(0, cut % (text.length + 1))));
    if (part.kind !== 'incomplete') expect(whole).toEqual(part);
    if (whole.kind === 'request') expect(whole.bytes > 0 && whole.bytes <= text.length).toBe(true);
  });
  fc.assert(property, { ...seeded, numRuns: 5000 });
});

test.each([
  ['too many words', `*${MAX_WORDS + 1}\r\n`],
  ['a word that is announced as too long', `*1\r\n$${MAX_REQUEST_BYTES}\r\n`],
  ['words that are too long together', request(...Array(100).fill('x'.repeat(200)))],
  ['a line without an end', 'x'.repeat(MAX_REQUEST_BYTES)],
  ['a number without an end', `*${'1'.repeat(20)}`],
  ['a line of too many words', `${'x '.repeat(MAX_WORDS + 1)}\n`],
])('refuses %s', (_what, text) => {
  expect(parseRequest(bytes(text)).kind).toBe('invalid');
});
