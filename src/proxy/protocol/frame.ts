import { splitWords } from '../../adapters/redis-conf/conf-syntax.ts';

/**
 * The bytes of one request or reply, or of one part of a large one. A frame points into the chunk in which it arrived,
 * so that a pipeline is passed on without a copy.
 */
export interface Frame {
  readonly chunk: Buffer;
  readonly start: number;
  readonly end: number;
}

/** An argument or a value as latin1, one character for each byte, so that binary data is kept as it is. */
export type Word = string;

export const CR = 0x0d;
export const LF = 0x0a;
export const ZERO = 0x30;
export const ARRAY = 0x2a;
export const BULK = 0x24;

export function frameOf(chunk: Buffer): Frame {
  return { chunk, start: 0, end: chunk.length };
}

export function textFrame(text: string): Frame {
  return frameOf(Buffer.from(text, 'latin1'));
}

export function requestFrame(words: readonly Word[]): Frame {
  return textFrame(`*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`);
}

/** For a frame that is kept for long, and so must not keep its whole chunk alive. */
export function copyOf({ chunk, start, end }: Frame): Frame {
  const copy = Buffer.allocUnsafeSlow(end - start);
  chunk.copy(copy, 0, start, end);
  return frameOf(copy);
}

export function sizeOf({ start, end }: Frame): number {
  return end - start;
}

export function textOf({ chunk, start, end }: Frame, maxBytes = Infinity): string {
  return chunk.toString('latin1', start, Math.min(end, start + maxBytes));
}

export function isError({ chunk, start }: Frame): boolean {
  return chunk[start] === 0x2d || chunk[start] === 0x21;
}

export function isNull(reply: Frame): boolean {
  return /^([*$]-1|_)/.test(textOf(reply, 3));
}

/** The first words of a request. Null for an inline request that Redis might split in another way. */
export function requestWords(frame: Frame, count = Infinity): Word[] | null {
  if (frame.chunk[frame.start] === ARRAY) return elementsOf(frame, count);
  const line = textOf(frame).replace(/\r?\n$/, '');
  // `splitWords` would read an escaped byte above 127 as UTF-8.
  if (/[\0\v\f\r]|\\x[89a-fA-F]/.test(line)) return null;
  return splitWords(withoutBlanksAtEnd(line))?.slice(0, count) ?? null;
}

function withoutBlanksAtEnd(line: string): string {
  let end = line.length;
  while (line[end - 1] === ' ' || line[end - 1] === '\t') end--;
  return line.slice(0, end);
}

/** A request's command as a number, with five bits for each letter in either case. 0 unless it is up to nine letters. */
export function shortNameOf({ chunk, start, end }: Frame): number {
  const header = lineEnd(chunk, start, end) + 2;
  const nameEnd = header + 4 + (chunk[header + 1] as number) - ZERO;
  if (chunk[start] !== ARRAY || header + 4 > end || chunk[header + 2] !== CR || nameEnd > end) return 0;
  let name = 0;
  for (let at = header + 4; at < nameEnd; at++) {
    const letter = ((chunk[at] as number) | 0x20) - 0x60;
    if (letter < 1 || letter > 26) return 0;
    name = name * 32 + letter;
  }
  return name;
}

/** The first elements of an array or a push, as far as the frame has them. A number gives its digits, and a null ''. */
export function elementsOf({ chunk, start, end }: Frame, count = Infinity): Word[] {
  const words: Word[] = [];
  let at = lineEnd(chunk, start, end) + 2;
  while (at < end && words.length < count) {
    const isBulk = chunk[at] === BULK;
    const cr = lineEnd(chunk, at, end);
    const length = isBulk ? numberIn(chunk, at + 1, cr) : -1;
    if (length < 0) words.push(isBulk ? '' : chunk.toString('latin1', at + 1, cr));
    else if (cr + 2 + length <= end) words.push(chunk.toString('latin1', cr + 2, cr + 2 + length));
    at = length < 0 ? cr + 2 : cr + length + 4;
  }
  return words;
}

function lineEnd(chunk: Buffer, start: number, end: number): number {
  let at = start;
  while (at < end && chunk[at] !== CR) at++;
  return at;
}

/** -1 for a negative number. */
function numberIn(chunk: Buffer, start: number, end: number): number {
  let value = 0;
  for (let at = start; at < end; at++) {
    const digit = (chunk[at] as number) - ZERO;
    if (digit < 0) return -1;
    value = value * 10 + digit;
  }
  return value;
}
