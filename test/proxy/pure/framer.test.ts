import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { Framer } from '../../../src/proxy/protocol/framer.ts';
import { ReplyScanner, RequestScanner } from '../../../src/proxy/protocol/scanners.ts';
import { request } from '../../sentinel/wire.ts';
import { fuzzing } from '../fuzzing.ts';
import { bufferOf, bytesOf } from './support.ts';

/** Text that looks like the protocol, so that a scanner that looks into a value is led astray. */
const lookalike = (maxLength) =>
  fc.string({ unit: fc.constantFrom(...'*$+-:>%|_0129a \0\xff\r\n', '\r\n'), maxLength, size: 'max' });
const value = fc.oneof(lookalike(8), lookalike(8), lookalike(80));
const line = value.map((text) => text.replace(/[\r\n]/g, ''));

const requests = fc.oneof(
  fc.array(value, { maxLength: 4 }).map((words) => request(...words)),
  fc.tuple(line, fc.constantFrom('\n', '\r\n')).map(([text, end]) => text.replace(/^\*+/, '') + end),
);

const aggregate = (mark, items) => `${mark}${items.length}\r\n${items.flat().join('')}`;
const { reply } = fc.letrec((tie) => {
  const several = (item) => fc.array(item, { maxLength: 3 });
  const pairs = several(fc.tuple(tie('reply'), tie('reply')));
  return {
    reply: fc.oneof(
      { maxDepth: 2 },
      fc.constantFrom('$-1\r\n', '*-1\r\n', '_\r\n', '#t\r\n', ':-12\r\n', ',1.5e-3\r\n', '(12345678901234567890\r\n'),
      fc.tuple(fc.constantFrom('+', '-'), line).map(([mark, text]) => `${mark}${text}\r\n`),
      fc.tuple(fc.constantFrom(...'$=!'), value).map(([mark, text]) => `${mark}${text.length}\r\n${text}\r\n`),
      fc.tuple(fc.constantFrom('*', '~'), several(tie('reply'))).map(([mark, items]) => aggregate(mark, items)),
      pairs.map((items) => aggregate('%', items)),
      fc.tuple(pairs, tie('reply')).map(([items, after]) => aggregate('|', items) + after),
    ),
  };
});
const replies = fc.oneof(
  { arbitrary: reply, weight: 4 },
  fc.array(reply, { maxLength: 3 }).map((items) => aggregate('>', items)),
);

const keepLimit = fc.constantFrom(0, 230, 600, 2 ** 20);

function cut(text, points) {
  const ends = [...new Set([...points.map((point) => point % (text.length + 1)), text.length])].sort((a, b) => a - b);
  return ends.map((end, at) => text.slice(ends[at - 1] ?? 0, end)).filter(Boolean);
}

/** Gives the frames with their parts joined, and then what was passed on unframed or is unfinished. */
function frame(Scanner, keepBytes, chunks) {
  const frames = [];
  const parts = [];
  let rest = '';
  const framer = new Framer(new Scanner(), { keepBytes }, (each, part) => {
    parts.push(part);
    rest += bytesOf(each);
    if (part !== 'whole' && part !== 'last') return;
    frames.push(rest);
    rest = '';
  });
  for (const chunk of chunks) {
    framer.push(bufferOf(chunk));
    if (framer.heldBytes > keepBytes) expect.fail(`It holds ${framer.heldBytes} bytes.`);
  }
  const isBetweenFrames = framer.isBetweenFrames;
  framer.stopFraming();
  const order = parts.map((part) => part[0]).join('');
  if (!/^(w|fm*l)*(fm*)?r*$/.test(order)) expect.fail(`The parts came as ${parts.join()}.`);
  return { frames, rest, isBetweenFrames };
}

describe.each([
  ['requests', RequestScanner, requests],
  ['replies', ReplyScanner, replies],
])('a stream of %s', (_name, Scanner, one) => {
  const several = fc.array(one, { minLength: 1, maxLength: 4 });

  test('gives the same frames wherever it is split, and however little is kept', () => {
    const holds = (frames, keepBytes) => {
      const text = frames.join('');
      const expected = JSON.stringify({ frames, rest: '', isBetweenFrames: true });
      for (const chunks of [[...text], ...Array.from(text, (_, at) => cut(text, [at]))]) {
        expect(JSON.stringify(frame(Scanner, keepBytes, chunks))).toBe(expected);
      }
    };
    fc.assert(fc.property(several, keepLimit, holds), fuzzing(60));
  }, 0);

  test('comes out whole and in order, whatever its bytes are', () => {
    const spoil = ([frames, at, removed, added]) => {
      const text = frames.join('');
      return text.slice(0, at % text.length) + added + text.slice((at % text.length) + removed);
    };
    const noise = fc.oneof(lookalike(3), fc.constantFrom('9'.repeat(14), '9'.repeat(400)));
    const spoiled = fc.tuple(several, fc.nat(), fc.nat(3), noise).map(spoil);
    const random = fc.uint8Array().map((bytes) => String.fromCharCode(...bytes));
    const holds = (text, points, keepBytes) => {
      const split = frame(Scanner, keepBytes, cut(text, points));
      expect(split.frames.join('') + split.rest).toBe(text);
      expect(split).toEqual(frame(Scanner, 2 ** 20, cut(text, [])));
    };
    fc.assert(
      fc.property(fc.oneof(spoiled, lookalike(40), random), fc.array(fc.nat()), keepLimit, holds),
      fuzzing(1500),
    );
  }, 0);
});

test('deep nesting takes no stack', () => {
  const deep = `${'*1\r\n'.repeat(200_000)}:1\r\n`;
  expect(frame(ReplyScanner, 2 ** 20, [deep, '+OK\r\n']).frames).toEqual([deep, '+OK\r\n']);
});
