import type { Socket } from 'node:net';
import { formatAddress } from '../../base/address.ts';
import type { MemoryBudget } from './memory-budget.ts';
import type { Dispatch } from './dispatch.ts';
import type { SentinelEvent } from './events.ts';
import type { TurnScheduler, Schedulable } from './turn-scheduler.ts';
import { encode, error, isPush, type SentinelReply } from './reply.ts';
import { parseRequest } from './request.ts';
import { isDeferred, type DeferredReply, type ClientSession, type PortStats } from './session.ts';
import { SentinelSubscriptions } from './subscriptions.ts';

/** A subscriber is dropped when more events than this are queued for it, beyond what the kernel has buffered. */
export const MAX_UNSENT_EVENTS = 256;

/** Output of this size is sent without waiting for the end of the client's turn. */
const LARGE_OUTPUT_BYTES = 16 * 1024;
const NOTHING = Buffer.alloc(0);
/** How long a client gets to read its last reply. */
const LINGER_MS = 1000;

export interface ClientHost {
  readonly scheduler: TurnScheduler;
  readonly dispatch: Dispatch;
  readonly stats: PortStats;
  /** Input that has arrived and has not been parsed yet. */
  readonly unread: MemoryBudget;
  /** Replies that the kernel has not accepted yet. */
  readonly unsent: MemoryBudget;
  onActive(client: SentinelClient): void;
  onBug(error: unknown): void;
}

/**
 * One connection. Its socket is read only once the earlier requests are answered, and a request is answered only while
 * the client keeps reading the replies.
 */
export class SentinelClient implements Schedulable {
  readonly session: ClientSession;
  private input: Buffer = NOTHING;
  private output = '';
  private readonly events: SentinelEvent[] = [];
  private deferred: { readonly reply: DeferredReply; ready: boolean } | null = null;
  /** The client has closed its side. What it sent before that is still answered. */
  private ended = false;

  constructor(
    private readonly socket: Socket,
    id: number,
    private readonly host: ClientHost,
  ) {
    this.session = {
      id,
      address: formatAddress(socket.remoteAddress ?? '?', socket.remotePort ?? 0),
      localAddress: formatAddress(socket.localAddress ?? '?', socket.localPort ?? 0),
      openedAtMs: performance.now(),
      subscriptions: new SentinelSubscriptions(),
      activeAtMs: performance.now(),
      lastCommand: null,
      protocol: 2,
      name: null,
      library: { name: '', version: '' },
      tracking: null,
      noEvict: false,
      repliesToSkip: 0,
      authenticated: false,
      isDeclaredUser: false,
      quitting: false,
      close: () => {
        this.session.quitting = true;
        this.wake();
      },
    };
    socket.on('data', (chunk: Buffer) => this.receive(chunk));
    socket.on('drain', () => {
      host.unsent.release(this);
      this.wake();
    });
    socket.on('end', () => {
      this.ended = true;
      this.wake();
    });
  }

  queueEvents(events: readonly SentinelEvent[]): void {
    if (this.session.subscriptions.size === 0) return;
    if (this.events.length > MAX_UNSENT_EVENTS) return this.drop();
    this.events.push(...events);
    this.wake();
  }

  drop(): void {
    this.socket.destroy();
  }

  work(): boolean {
    const { socket } = this;
    if (this.output.length >= LARGE_OUTPUT_BYTES) this.flush();
    if (!socket.writable || socket.writableNeedDrain || this.session.quitting) return false;
    try {
      return this.deliver() || (this.deferred ? this.finishDeferred() : this.serve());
    } catch (bug) {
      // An uncaught exception makes the agent fence Redis, and no client's request may cause that.
      this.host.onBug(bug);
      this.drop();
      return false;
    }
  }

  flush(): void {
    const { socket, output } = this;
    this.output = '';
    if (!socket.writable) return;
    if (output) socket.write(output, 'latin1');
    this.host.stats.outputBytes += output.length;
    if (!this.host.unsent.reserve(this, socket.writableLength)) return this.drop();
    if (!this.session.quitting) return;
    socket.end();
    const timer = setTimeout(() => this.drop(), LINGER_MS);
    socket.on('close', () => clearTimeout(timer));
  }

  private readonly wake = (): void => this.host.scheduler.wake(this);

  private receive(chunk: Buffer): void {
    this.socket.pause();
    this.host.stats.inputBytes += chunk.length;
    this.session.activeAtMs = performance.now();
    if (!this.host.unread.reserve(this, this.input.length + chunk.length)) return this.drop();
    this.input = this.input.length > 0 ? Buffer.concat([this.input, chunk]) : chunk;
    this.host.onActive(this);
    this.wake();
  }

  private deliver(): boolean {
    const event = this.events.shift();
    if (event) this.send(this.session.subscriptions.deliver(event));
    return event !== undefined;
  }

  private finishDeferred(): boolean {
    if (!this.deferred?.ready) return false;
    this.sendIfWanted(this.deferred.reply.answer());
    this.deferred = null;
    return true;
  }

  private serve(): boolean {
    const parsed = parseRequest(this.input);
    if (parsed.kind === 'request') {
      this.input = this.input.subarray(parsed.bytes);
      if (parsed.words.length > 0) this.answer(this.host.dispatch(parsed.words, this.session));
      return true;
    }
    if (parsed.kind === 'invalid') this.send(error(`ERR Protocol error: ${parsed.reason}`));
    this.session.quitting = parsed.kind === 'invalid' || this.ended;
    // The rest of the input is copied, since a subarray would keep its whole chunk in memory.
    this.input = this.input.length > 0 && !this.session.quitting ? Buffer.from(this.input) : NOTHING;
    this.host.unread.reserve(this, this.input.length);
    this.socket.resume();
    return false;
  }

  private answer(reply: SentinelReply | DeferredReply): void {
    this.host.stats.commands++;
    if (!isDeferred(reply)) return this.sendIfWanted(reply);
    const deferred = (this.deferred = { reply, ready: false as boolean });
    void reply.ready.then(() => {
      deferred.ready = true;
      this.wake();
    });
  }

  private sendIfWanted(reply: SentinelReply): void {
    const { session } = this;
    if (session.repliesToSkip === 0 || isPush(reply)) this.send(reply);
    session.repliesToSkip = Math.max(0, session.repliesToSkip - 1);
  }

  private send(reply: SentinelReply): void {
    this.output += encode(reply, this.session.protocol);
  }
}
