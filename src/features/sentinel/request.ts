/**
 * Parses a request: an array of bulk strings, or an inline line. The RESP libraries do not fit, as they parse replies
 * and set no limits. A word is a latin1 string, one character per byte, so that binary words are echoed unchanged.
 */
import { splitWords } from '../../adapters/redis-conf/conf-syntax.ts';

export const MAX_REQUEST_BYTES = 16 * 1024;
export const MAX_WORDS = 128;

const [STAR, DOLLAR, CR, LF] = Buffer.from('*$\r\n') as unknown as [number, number, number, number];
const MAX_HEADER_BYTES = 16;

export type ParsedRequest =
  /** An empty line or array has no words. */
  | { readonly kind: 'request'; readonly words: readonly string[]; readonly bytes: number }
  | { readonly kind: 'incomplete' }
  | { readonly kind: 'invalid'; readonly reason: string };

const INCOMPLETE = { kind: 'incomplete' } as const;
const invalid = (reason: string) => ({ kind: 'invalid', reason }) as const;

/** The first request in `input`. It looks at no more than `MAX_REQUEST_BYTES`. */
export function parseRequest(input: Buffer): ParsedRequest {
  const window = input.subarray(0, MAX_REQUEST_BYTES);
  const parsed = window[0] === STAR ? parseArray(window) : parseInline(window);
  return parsed.kind === 'incomplete' && window.length === MAX_REQUEST_BYTES ? invalid('too big request') : parsed;
}

function parseArray(input: Buffer): ParsedRequest {
  const count = parseHeader(input, 0);
  if (count === 'incomplete') return INCOMPLETE;
  if (count === 'invalid' || count.value > MAX_WORDS) return invalid('invalid multibulk length');

  const words: string[] = [];
  let at = count.end;
  while (words.length < count.value) {
    if (at === input.length) return INCOMPLETE;
    if (input[at] !== DOLLAR) return invalid(`expected '$', got '${input.toString('latin1', at, at + 1)}'`);
    const length = parseHeader(input, at);
    if (length === 'incomplete') return INCOMPLETE;
    if (length === 'invalid' || length.value < 0 || length.end + length.value + 2 > MAX_REQUEST_BYTES) {
      return invalid('invalid bulk length');
    }
    const end = length.end + length.value;
    if (end + 2 > input.length) return INCOMPLETE;
    if (input[end] !== CR || input[end + 1] !== LF) return invalid('invalid bulk length');
    words.push(input.toString('latin1', length.end, end));
    at = end + 2;
  }
  return { kind: 'request', words, bytes: at };
}

/** The number in a line such as `*2` or `$5`. */
function parseHeader(input: Buffer, at: number): { value: number; end: number } | 'incomplete' | 'invalid' {
  const text = input.toString('latin1', at + 1, at + MAX_HEADER_BYTES);
  const match = /^(0|-?[1-9]\d{0,9})\r\n/.exec(text);
  if (match) return { value: Number(match[1]), end: at + 1 + match[0].length };
  return /^-?\d{0,10}\r?$/.test(text) ? 'incomplete' : 'invalid';
}

function parseInline(input: Buffer): ParsedRequest {
  const end = input.indexOf(LF);
  if (end < 0) return INCOMPLETE;
  const words = splitWords(input.toString('utf8', 0, end).trim());
  if (!words) return invalid('unbalanced quotes in request');
  if (words.length > MAX_WORDS) return invalid('too big request');
  return { kind: 'request', words: words.map(asWord), bytes: end + 1 };
}

/** Gives the word that a client's request would hold for this text: its UTF-8 bytes, as latin1. */
export function asWord(text: string): string {
  return Buffer.from(text).toString('latin1');
}

/** Null for a word that Redis does not take as an integer. */
export function asInteger(word: string): number | null {
  return /^(0|-?[1-9]\d{0,18})$/.test(word) ? Number(word) : null;
}
