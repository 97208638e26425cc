/** What the port answers, and its bytes in RESP2 and RESP3. Strings are latin1, as in requests. */

export type Protocol = 2 | 3;

export type Reply =
  | string
  | number
  | null
  | readonly Reply[]
  | { readonly kind: 'status' | 'error' | 'text'; readonly text: string }
  | { readonly kind: 'map'; readonly fields: Readonly<Record<string, Reply>> }
  | { readonly kind: 'set' | 'push'; readonly items: readonly Reply[] }
  /** SUBSCRIBE and its kin answer once for each channel. */
  | { readonly kind: 'several'; readonly items: readonly Reply[] }
  | { readonly kind: 'noArray' };

export const status = (text: string): Reply => ({ kind: 'status', text });
export const error = (text: string): Reply => ({ kind: 'error', text });
export const text = (text: string): Reply => ({ kind: 'text', text });
export const map = (fields: Readonly<Record<string, Reply>>): Reply => ({ kind: 'map', fields });
export const set = (items: readonly Reply[]): Reply => ({ kind: 'set', items });
export const push = (...items: Reply[]): Reply => ({ kind: 'push', items });
export const several = (items: readonly Reply[]): Reply => ({ kind: 'several', items });

export const OK = status('OK');
export const NO_ARRAY: Reply = { kind: 'noArray' };
export const SYNTAX_ERROR = error('ERR syntax error');
export const NOT_AN_INTEGER = error('ERR value is not an integer or out of range');

/** What SUBSCRIBE and its kin answer. */
export function isPush(reply: Reply): boolean {
  return typeof reply === 'object' && reply !== null && 'kind' in reply && ['push', 'several'].includes(reply.kind);
}

export function encode(reply: Reply, protocol: Protocol): string {
  const each = (items: readonly Reply[]): string => items.map((item) => encode(item, protocol)).join('');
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

/** An error may quote a client's words, and a line break in them would forge a second reply. */
function oneLine(line: string): string {
  return line.replace(/[^ -~]/g, ' ');
}
