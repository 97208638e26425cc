/** What the port answers, and its bytes in RESP2 and RESP3. Strings are latin1, as in requests. */

export type RespVersion = 2 | 3;

export type SentinelReply =
  | string
  | number
  | null
  | readonly SentinelReply[]
  | { readonly kind: 'status' | 'error' | 'text'; readonly text: string }
  | { readonly kind: 'map'; readonly fields: Readonly<Record<string, SentinelReply>> }
  | { readonly kind: 'set' | 'push'; readonly items: readonly SentinelReply[] }
  /** Several replies to one request: the subscribe and unsubscribe commands answer once for each channel. */
  | { readonly kind: 'several'; readonly items: readonly SentinelReply[] }
  | { readonly kind: 'noArray' };

export const status = (text: string): SentinelReply => ({ kind: 'status', text });
export const error = (text: string): SentinelReply => ({ kind: 'error', text });
export const text = (text: string): SentinelReply => ({ kind: 'text', text });
export const map = (fields: Readonly<Record<string, SentinelReply>>): SentinelReply => ({ kind: 'map', fields });
export const set = (items: readonly SentinelReply[]): SentinelReply => ({ kind: 'set', items });
export const push = (...items: SentinelReply[]): SentinelReply => ({ kind: 'push', items });
export const several = (items: readonly SentinelReply[]): SentinelReply => ({ kind: 'several', items });

export const OK = status('OK');
export const NO_ARRAY: SentinelReply = { kind: 'noArray' };
export const SYNTAX_ERROR = error('ERR syntax error');
export const NOT_AN_INTEGER = error('ERR value is not an integer or out of range');

/** True for the replies of the subscribe and unsubscribe commands, which CLIENT REPLY does not turn off. */
export function isPush(reply: SentinelReply): boolean {
  return typeof reply === 'object' && reply !== null && 'kind' in reply && ['push', 'several'].includes(reply.kind);
}

export function encode(reply: SentinelReply, protocol: RespVersion): string {
  const each = (items: readonly SentinelReply[]): string => items.map((item) => encode(item, protocol)).join('');
  const resp3 = protocol === 3;
  if (reply === null) return resp3 ? '_\r\n' : '$-1\r\n';
  if (typeof reply === 'string') return `$${reply.length}\r\n${reply}\r\n`;
  if (typeof reply === 'number') return `:${reply}\r\n`;
  if (!('kind' in reply)) return `*${reply.length}\r\n${each(reply)}`;
  switch (reply.kind) {
    case 'status':
      return `+${oneLine(reply.text)}\r\n`;
    case 'error':
      return `-${oneLine(reply.text)}\r\n`;
    case 'text':
      return resp3 ? `=${reply.text.length + 4}\r\ntxt:${reply.text}\r\n` : encode(reply.text, protocol);
    case 'map': {
      const items = Object.entries(reply.fields).flatMap(([name, value]) => [name, value]);
      return resp3 ? `%${items.length / 2}\r\n${each(items)}` : encode(items, protocol);
    }
    case 'set':
      return resp3 ? `~${reply.items.length}\r\n${each(reply.items)}` : encode(reply.items, protocol);
    case 'push':
      return resp3 ? `>${reply.items.length}\r\n${each(reply.items)}` : encode(reply.items, protocol);
    case 'several':
      return each(reply.items);
    case 'noArray':
      return resp3 ? '_\r\n' : '*-1\r\n';
  }
}

/**
 * Keeps only printable ASCII. An error may quote a client's words, and a line break in them would forge a second reply.
 */
function oneLine(line: string): string {
  return line.replace(/[^ -~]/g, ' ');
}
