import { expect } from 'vitest';
import { waitFor } from '../../../src/tools/lab/wait.ts';
import { request, Wire } from '../../sentinel/wire.ts';

export const list = (text) => text.trim().split(/\s*[;\n]\s*/);
/** A command is a list of words, or a text whose words are parted by spaces. */
export const wordsOf = (command) => (Array.isArray(command) ? command : command.split(' '));
export const encode = (...commands) => commands.map((command) => request(...wordsOf(command))).join('');

/** A connection that parses nothing, and keeps every byte that it gets. */
class Recording {
  private marks = 0;

  /** The last bytes. To look at the end of the whole text after each chunk would copy it each time. */
  private tail = '';

  constructor(readonly wire) {
    wire.socket.on('data', (chunk) => (this.tail = this.tail.slice(-100) + chunk));
  }

  /** Sends commands in one write, and waits for nothing. */
  send(...commands) {
    this.wire.write(encode(...commands));
  }

  /** Sends commands in one write, and gives all that came up to the end of their replies. */
  say(...commands) {
    return this.sayBytes(encode(...commands));
  }

  async sayBytes(bytes) {
    const from = this.wire.text.length;
    // A subscriber may PING too.
    const mark = `mark-${++this.marks}`;
    this.wire.write(bytes + request('PING', mark));
    await this.hears(`\r\n${mark}\r\n`);
    return this.wire.text.slice(from);
  }

  /** Waits until the last bytes hold this text. */
  hears(text) {
    return this.until(JSON.stringify(text), () => this.tail.includes(text));
  }

  closes() {
    return this.until('the close', () => this.wire.socket.closed);
  }

  /** Sends these bytes and no more, and waits until the other side has closed too. */
  end(bytes = '') {
    this.wire.socket.end(bytes, 'latin1');
    return this.closes();
  }

  private until(what, isThere) {
    const { socket } = this.wire;
    return new Promise((resolve, reject) => {
      const settle = () => {
        clearTimeout(timer);
        socket.off('data', check).off('close', check);
        if (isThere()) resolve();
        else reject(new Error(`Expected ${what}, after ${JSON.stringify(this.wire.text.slice(-200))}`));
      };
      const check = () => (socket.closed || isThere()) && settle();
      const timer = setTimeout(settle, 30_000);
      socket.on('data', check).on('close', check);
      check();
    });
  }
}

/** Plays a dialogue on an empty Redis, with a connection for each of its parameters. Gives what each has received. */
export async function record(target, primary, dialogue) {
  await primary.redis('FLUSHALL');
  const wires = await Promise.all(Array.from({ length: dialogue.length }, () => Wire.open(target.redisPort)));
  try {
    await dialogue(...wires.map((wire) => new Recording(wire)));
    return wires.map(({ text }) => text);
  } finally {
    for (const { socket } of wires) socket.destroy();
    // The next dialogue must not meet this one's subscribers, monitors or blocked clients.
    const isLeft = (line) => /flags=\w*[PObt]/.test(line) && !line.includes('autopilot');
    const areGone = async () => !(await primary.redis('CLIENT', 'LIST')).split('\n').some(isLeft);
    await waitFor('the connections to go', areGone);
  }
}

/** Shows only the place of the first difference, since a text may have many megabytes. */
export function expectSameBytes(actual, expected, message?) {
  if (actual === expected) return;
  let at = 0;
  while (actual[at] === expected[at]) at++;
  const around = (text) => JSON.stringify(text.slice(Math.max(0, at - 200), at + 200));
  expect(around(actual), message).toBe(around(expected));
}
