// A bare client that keeps the types on the wire, which client libraries hide.
import { once } from 'node:events';
import { connect } from 'node:net';
import { waitFor } from '../../src/tools/lab/wait.ts';

export function request(...words) {
  return `*${words.length}\r\n${words.map((word) => `$${word.length}\r\n${word}\r\n`).join('')}`;
}

/** The first reply in `text` as { type, value }, and where it ends. Null if it is not all there. */
export function parseReply(text, at = 0) {
  const lineEnd = text.indexOf('\r\n', at);
  if (lineEnd < 0) return null;
  const [type, line] = [text[at], text.slice(at + 1, lineEnd)];
  let end = lineEnd + 2;
  if ('+-:_'.includes(type) || line === '-1') return { reply: { type, value: line }, end };
  if ('$='.includes(type)) {
    const stop = end + Number(line);
    return text.length < stop + 2 ? null : { reply: { type, value: text.slice(end, stop) }, end: stop + 2 };
  }
  if (!'*%>~'.includes(type)) throw new Error(`Not a reply: ${JSON.stringify(text.slice(at, at + 40))}`);
  const value = [];
  while (value.length < Number(line) * (type === '%' ? 2 : 1)) {
    const item = parseReply(text, end);
    if (!item) return null;
    value.push(item.reply);
    end = item.end;
  }
  return { reply: { type, value }, end };
}

/** A reply without its types. An error keeps its dash. */
export function plain({ type, value }) {
  if (Array.isArray(value)) return value.map(plain);
  return type === '_' || value === '-1' ? null : type === '-' ? `-${value}` : value;
}

export function fieldsOf(list) {
  return Object.fromEntries(list.flatMap((name, at) => (at % 2 === 0 ? [[name, list[at + 1]]] : [])));
}

export class Wire {
  text = '';

  static async open(port, host = '127.0.0.1') {
    const wire = new Wire();
    wire.socket = connect(port, host).setEncoding('latin1').unref();
    wire.socket.on('data', (chunk) => (wire.text += chunk)).on('error', () => {});
    await once(wire.socket, 'connect');
    return wire;
  }

  write(bytes) {
    this.socket.write(bytes, 'latin1');
  }

  async next() {
    for (;;) {
      const parsed = parseReply(this.text);
      if (parsed) {
        this.text = this.text.slice(parsed.end);
        return parsed.reply;
      }
      if (this.socket.closed) throw new Error('The connection is closed.');
      await new Promise((resolve) => {
        const wake = () => resolve(this.socket.off('data', wake).off('close', wake));
        this.socket.on('data', wake).on('close', wake);
      });
    }
  }

  typed(...words) {
    this.write(request(...words));
    return this.next();
  }

  async ask(...words) {
    return plain(await this.typed(...words));
  }

  /** The message of the next event on this channel. */
  async event(channel) {
    for (;;) {
      const push = plain(await this.next());
      if (push.at(-2) === channel) return push.at(-1);
    }
  }

  closed() {
    return waitFor('the connection to close', () => this.socket.closed);
  }
}

export const sentinelOf = (host) => Wire.open(host.plan.sentinelPort, host.host);
