import { Writable } from 'node:stream';
import { Conversation } from '../../../src/proxy/conversation/conversation.ts';
import { SharedMemory } from '../../../src/proxy/memory/shared-memory.ts';
import { Batch } from '../../../src/proxy/protocol/batch.ts';
import { CommandTable } from '../../../src/proxy/protocol/commands.ts';
import { encode } from '../bytes/recording.ts';

export const bufferOf = (text) => Buffer.from(text, 'latin1');

/** Empties a batch, and gives what a socket would have got. */
export function drain(batch) {
  let text = '';
  batch.writeTo(new Writable({ write: (chunk, _, done) => done(void (text += chunk.toString('latin1'))) }));
  return text;
}

export function bytesOf(frame) {
  const batch = new Batch();
  batch.add(frame);
  return drain(batch);
}

/** As far as the tests need it, what a Redis would tell of its commands. */
export const commands = new CommandTable();
commands.learn(
  Object.entries({
    get: ['readonly'],
    scan: ['readonly'],
    set: ['write'],
    debug: ['admin'],
    blpop: ['write', 'blocking'],
    xread: ['readonly', 'blocking'],
  }).map(([name, flags]) => [name, -1, flags, 0, 0, 0, flags.map((flag) => `@${flag}`)]),
);

/** A conversation, with texts in place of its two sockets. It is connected, and its gate is open. */
export class Talk {
  /** All that the client has been given. */
  heard = '';
  /** The same, with a space for each byte that did not have to wait for a barrier. */
  marked = '';
  obstacle = null;
  gate = 'everything';
  nowMs = 0;
  /** The chunks from each side that a frame may still point into. */
  private readonly chunks = { client: [], redis: [] };

  constructor(keepBytes = 1024 * 1024, shared = {}) {
    this.around = {
      commands,
      memory: new SharedMemory(),
      limit: { keepBytes },
      counts: { commands: 0, resent: 0, timedOut: 0 },
      confirmsWrites: true,
      withheld: 'nothing',
      isWorthRetrying: () => true,
      ...shared,
    };
    this.memory = this.around.memory;
    this.conversation = new Conversation(this.around, (reply, isWrite) => {
      const text = bytesOf(reply);
      this.heard += text;
      this.marked += isWrite ? text : ' '.repeat(text.length);
    });
    this.conversation.connect((this.out = new Batch()));
  }

  /** Like `fromRedis` and `move`, it gives what Redis is sent in consequence. */
  fromClient(bytes) {
    this.conversation.onClientData(this.lend('client', bytes), this.nowMs);
    return this.advance();
  }

  ask(...requests) {
    return this.fromClient(encode(...requests));
  }

  fromRedis(bytes) {
    this.conversation.exchange.onRedisData(this.lend('redis', bytes), this.nowMs);
    return this.advance();
  }

  move(how = 'failure', isUntouched = false) {
    this.obstacle ??= this.conversation.disconnect(how, isUntouched);
    if (this.obstacle) return '';
    this.conversation.connect((this.out = new Batch()));
    return this.advance();
  }

  private advance() {
    this.obstacle ??= this.conversation.send(this.gate, this.nowMs);
    const sent = drain(this.out);
    // The proxy recycles chunks, so whatever is kept for longer must be a copy.
    if (!this.conversation.holdsRequests) for (const chunk of this.chunks.client.splice(0)) chunk.fill('?');
    if (!this.conversation.exchange?.holdsReplies) for (const chunk of this.chunks.redis.splice(0)) chunk.fill('?');
    return sent;
  }

  private lend(side, bytes) {
    this.chunks[side].push(bufferOf(bytes));
    return this.chunks[side].at(-1);
  }
}
