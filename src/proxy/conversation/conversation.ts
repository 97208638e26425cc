import type { Batch } from '../protocol/batch.ts';
import { SCANS, WAITS, type CommandTable } from '../protocol/commands.ts';
import { requestFrame, textFrame, type Frame } from '../protocol/frame.ts';
import type { Allocate } from '../protocol/framer.ts';
import { ConnectionState } from './connection-state.ts';
import { Exchange, type Deliver, type ExchangeRules } from './exchange.ts';
import { RequestReader } from './request-reader.ts';
import { RequestQueue, type ClientRequest } from './requests.ts';
import { withTimeLeft } from './time-left.ts';
import { areRepeatable, asksForJob, canFailAlone, endsFraming, passes, type Gate } from './verdicts.ts';

/** What all conversations share. */
export interface Surroundings extends ExchangeRules {
  readonly commands: CommandTable;
  readonly counts: { commands: number; resent: number; timedOut: number };
}

/** Why a client's connection cannot be carried over to another connection to Redis. */
export type Obstacle = 'unknown-outcome' | 'cannot-move';

const DISCARD = requestFrame(['DISCARD']);
const REPLY_ON = requestFrame(['CLIENT', 'REPLY', 'ON']);
const INVALIDATE_ALL = textFrame('>2\r\n$10\r\ninvalidate\r\n_\r\n');
/** A blocking command that has waited less than this is sent as it is. */
const NEGLIGIBLE_MS = 50;

/**
 * All that one client says, across the connections to Redis that it takes. It touches no socket and no clock: bytes and
 * the time go in, and bytes come out. An `Exchange` is its part on one connection.
 */
export class Conversation {
  readonly state: ConnectionState;
  /** Null between connections to Redis. */
  exchange: Exchange | null = null;
  /** The client has sent a blocking write, as a queue's worker does to get a job. */
  isWorker = false;
  private readonly waiting = new RequestQueue();
  private readonly reader: RequestReader;
  /** When the last request of an earlier exchange was answered. */
  private answeredAtMs = -Infinity;
  /** `in-doubt`: a write was answered unconfirmed, on a connection that has since been lost unplanned. */
  private writes: 'confirmed' | 'unconfirmed' | 'in-doubt' = 'confirmed';

  constructor(
    private readonly around: Surroundings,
    private readonly deliver: Deliver,
    allocate?: Allocate,
  ) {
    this.state = new ConnectionState(around.limit);
    this.reader = new RequestReader(around, (request) => this.onRequest(request), allocate);
  }

  /** The first request that has not been sent. */
  get firstWaiting(): ClientRequest | null {
    return this.waiting.first;
  }

  get waitingCount(): number {
    return this.waiting.first ? this.waiting.list().length : 0;
  }

  /** Whether any frame still points into a chunk that came from the client. */
  get holdsRequests(): boolean {
    return this.reader.heldBytes > 0 || this.waiting.first !== null || !!this.exchange?.firstUnanswered;
  }

  get waitingBytes(): number {
    return this.waiting.heldBytes;
  }

  get heldBytes(): number {
    return this.reader.heldBytes + this.waiting.heldBytes + this.state.heldBytes + (this.exchange?.heldBytes ?? 0);
  }

  onClientData(chunk: Buffer, nowMs: number): void {
    this.reader.push(chunk, nowMs);
  }

  /** Begins the exchange on a new connection, with the commands that restore the connection's state. */
  connect(out: Batch, allocate?: Allocate): Exchange {
    for (const request of this.waiting.list()) {
      this.reader.lookUpAgain(request);
      this.isWorker ||= asksForJob(request);
    }
    return (this.exchange = new Exchange(this.state, this.around, this.deliver, out, allocate));
  }

  /** Sends the waiting requests, as far as the gate and their order allow. */
  send(gate: Gate, nowMs: number): Obstacle | null {
    const { exchange, waiting } = this;
    if (!exchange?.takesRequests) return null;
    for (let request = waiting.first; request; request = waiting.first) {
      const isSpecial = request.command.isSpecial || request.part === 'raw';
      const isHeld = this.around.withheld === 'everything' || !passes(gate, request);
      if (isHeld && !request.isContinuation) break;
      if (isSpecial) {
        if (this.mustWait(request, exchange)) break;
        const obstacle = this.obstacleTo(request, exchange);
        if (obstacle) return obstacle;
      }
      waiting.shift();
      exchange.send(request, isSpecial ? this.rewritten(request, exchange, nowMs) : null);
    }
    return null;
  }

  /**
   * The connection to Redis is gone. Its unanswered requests wait for the next one, unless there is an obstacle.
   * `handover`: Redis was demoted in a planned move. `isUntouched`: none of them has run, or left a trace.
   */
  disconnect(how: 'failure' | 'handover', isUntouched = false): Obstacle | null {
    const { exchange, state } = this;
    this.exchange = null;
    if (exchange?.hasUnconfirmedWrites && this.writes === 'confirmed') this.writes = 'unconfirmed';
    if (how === 'failure' && this.writes === 'unconfirmed') this.writes = 'in-doubt';
    if (!exchange) return null;

    const unanswered = exchange.close();
    const haveNotRun = isUntouched || exchange.outcome === 'refused';
    if (!haveNotRun && !areRepeatable(unanswered, state.transaction)) return 'unknown-outcome';
    if (!exchange.canMove || !state.canMove || unanswered.some(({ frame }) => !frame)) return 'cannot-move';

    this.answeredAtMs = Math.max(this.answeredAtMs, exchange.answeredAtMs);
    this.around.counts.resent += unanswered.length;
    for (const request of [...unanswered, ...this.waiting.takeAll()]) this.waiting.push(request);
    if (state.watch === 'held') state.watch = 'lost';
    if (state.tracking === 'on' && state.protocol === 3) this.deliver(INVALIDATE_ALL, false);
    return null;
  }

  /** Answers every waiting request with an error. Gives false if the connection must then be closed. */
  failWaiting(error: Frame): boolean {
    const requests = this.waiting.takeAll();
    const asked = requests.filter(({ isContinuation }) => !isContinuation);
    this.around.counts.timedOut += asked.length;
    // Replies may still be under way, and the errors would land before them or inside one.
    if (this.state.replyMode !== 'on' || this.exchange?.canMove === false) return false;
    asked.forEach(() => this.deliver(error, false));
    return requests.every(canFailAlone) && !this.state.transaction;
  }

  /** Gives up the connection's share of what the proxy remembers. */
  end(): void {
    this.exchange?.close();
    this.exchange = null;
    this.waiting.takeAll();
    if (this.state.clientId) this.around.memory.clientIds.remove(this.state.clientId);
  }

  private onRequest(request: ClientRequest): void {
    this.waiting.push(request);
    if (request.isStart) this.around.counts.commands++;
    this.isWorker ||= asksForJob(request);
  }

  private mustWait(request: ClientRequest, exchange: Exchange): boolean {
    if (this.around.withheld === 'jobs' && asksForJob(request)) return !this.state.transaction;
    // The replies that the client does not want can be told from the others only while they are counted.
    if (this.state.hasHiddenReplies && endsFraming(request)) return exchange.awaitsReplies;
    // The replies to come show whether this EXEC belongs to the WATCH that was lost.
    return request.command.name === 'exec' && this.state.watch === 'lost' && exchange.firstUnanswered !== null;
  }

  private obstacleTo({ command, part }: ClientRequest, exchange: Exchange): Obstacle | null {
    // A new connection has written nothing, so its WAIT would vouch for a write that may be gone.
    if (WAITS.has(command.name) && this.writes === 'in-doubt') return 'unknown-outcome';
    // An EXEC that the proxy cannot replace would run as if nothing had been watched.
    const mayBeUnseenExec = part === 'raw' || (command.name === 'exec' && exchange.isUnframed);
    return mayBeUnseenExec && this.state.watch === 'lost' ? 'cannot-move' : null;
  }

  /** What Redis is sent in place of a request, if anything. */
  private rewritten(request: ClientRequest, exchange: Exchange, nowMs: number): Frame | null {
    const { state } = this;
    const { name, blocks } = request.command;
    if (!request.isWhole || exchange.isUnframed) return null;
    if (name === 'client|reply' && /^(off|skip)$/i.test(request.words().slice(2).join(' '))) {
      state.hasHiddenReplies = true;
      return REPLY_ON;
    }
    if (name === 'exec' && state.watch === 'lost' && state.transaction?.isAborted === false) {
      request.standInReply = textFrame(state.protocol === 3 ? '_\r\n' : '*-1\r\n');
      return DISCARD;
    }
    if (blocks) {
      const waitedMs = nowMs - Math.max(request.arrivedAtMs, this.answeredAtMs, exchange.answeredAtMs);
      const isOverdue = waitedMs > NEGLIGIBLE_MS && !exchange.firstUnanswered;
      return isOverdue ? withTimeLeft(name, request.words(), waitedMs) : null;
    }
    const translated = this.around.memory.translate(request, exchange);
    // A stale cursor is known as such only once, and the request may have to be sent again.
    if (translated && SCANS.has(name)) request.frame = translated;
    return translated;
  }
}
