import type { SharedMemory } from '../memory/shared-memory.ts';
import type { Batch } from '../protocol/batch.ts';
import { CONTINUATION, SYNCS, UNFRAMED, WAITS, type CommandTable } from '../protocol/commands.ts';
import { requestFrame, textFrame, type Frame } from '../protocol/frame.ts';
import { Framer, type KeepLimit, type Part } from '../protocol/framer.ts';
import { RequestScanner } from '../protocol/scanners.ts';
import { ConnectionState } from './connection-state.ts';
import { Exchange, type Deliver, type ExchangeRules } from './exchange.ts';
import { ClientRequest, RequestQueue } from './requests.ts';
import { withTimeLeft } from './time-left.ts';
import { areRepeatable, asksForJob, canFailAlone, passes, type Gate } from './verdicts.ts';

/** What all conversations share. */
export interface Surroundings extends ExchangeRules {
  readonly commands: CommandTable;
  readonly memory: SharedMemory;
  readonly limit: KeepLimit;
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
  private readonly framer: Framer;
  private nowMs = 0;
  /** When the last request of an earlier exchange was answered. */
  private answeredAtMs = -Infinity;
  /** `in-doubt`: a write was answered unconfirmed, on a connection that has since been lost unplanned. */
  private writes: 'confirmed' | 'unconfirmed' | 'in-doubt' = 'confirmed';

  constructor(
    private readonly around: Surroundings,
    private readonly deliver: Deliver,
  ) {
    this.state = new ConnectionState(around.limit);
    this.framer = new Framer(new RequestScanner(), around.limit, (frame, part) => this.onRequest(frame, part));
  }

  /** The first request that has not been sent. */
  get firstWaiting(): ClientRequest | null {
    return this.waiting.first;
  }

  get waitingCount(): number {
    return this.waiting.first ? this.waiting.list().length : 0;
  }

  get waitingBytes(): number {
    return this.waiting.heldBytes;
  }

  get heldBytes(): number {
    return this.framer.heldBytes + this.waiting.heldBytes + this.state.heldBytes + (this.exchange?.heldBytes ?? 0);
  }

  onClientData(chunk: Buffer, nowMs: number): void {
    this.nowMs = nowMs;
    this.framer.push(chunk);
  }

  /** Begins the exchange on a new connection, with the commands that restore the connection's state. */
  connect(out: Batch): Exchange {
    return (this.exchange = new Exchange(this.state, this.around, this.deliver, out));
  }

  /** Sends the waiting requests, as far as the gate and their order allow. */
  send(gate: Gate, nowMs: number): Obstacle | null {
    const { exchange, waiting } = this;
    if (!exchange?.takesRequests) return null;
    for (let request = waiting.first; request; request = waiting.first) {
      const { command } = request;
      const isHeld = this.around.withheld === 'everything' || !passes(gate, request);
      if (isHeld && command !== CONTINUATION) break;
      if (command.isSpecial) {
        if (this.mustWait(request, exchange)) break;
        // A new connection has written nothing, so its WAIT would vouch for a write that may be gone.
        if (WAITS.has(command.name) && this.writes === 'in-doubt') return 'unknown-outcome';
      }
      waiting.shift();
      exchange.send(request, (command.isSpecial && this.rewritten(request, exchange, nowMs)) || null);
    }
    return null;
  }

  /**
   * The connection to Redis is gone. Its unanswered requests wait for the next one, unless there is an obstacle.
   * `handover`: Redis was demoted in a planned move. `untouched`: and it is sure to have run none of them.
   */
  disconnect(how: 'failure' | 'handover' | 'untouched'): Obstacle | null {
    const { exchange, state } = this;
    this.exchange = null;
    if (exchange?.hasUnconfirmedWrites && this.writes === 'confirmed') this.writes = 'unconfirmed';
    if (how === 'failure' && this.writes === 'unconfirmed') this.writes = 'in-doubt';
    if (!exchange) return null;

    const unanswered = exchange.close();
    const haveNotRun = how === 'untouched' || exchange.outcome === 'refused';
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
    const asked = requests.filter(({ command }) => command !== CONTINUATION);
    this.around.counts.timedOut += asked.length;
    if (this.state.replyMode !== 'on') return false;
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

  private onRequest(frame: Frame, part: Part): void {
    const isStart = part === 'whole' || part === 'first';
    const isWhole = part === 'whole';
    let command = isStart ? this.around.commands.commandOf(frame, isWhole) : part === 'raw' ? UNFRAMED : CONTINUATION;
    if (command === null) return;
    if (command.isForConnection && !isWhole) command = UNFRAMED;
    const request = new ClientRequest(command, frame, isWhole, this.nowMs);
    if (command.name === 'replconf' && /ack$/i.test(request.words(2)[1] ?? '')) request.command = UNFRAMED;
    request.isLastPart = part === 'last';
    this.waiting.push(request);
    if (isStart) this.around.counts.commands++;
    if (!command.isSpecial) return;
    if (asksForJob(request)) this.isWorker = true;
    if (request.command === UNFRAMED || SYNCS.has(command.name)) this.framer.stopFraming();
  }

  private mustWait(request: ClientRequest, exchange: Exchange): boolean {
    if (this.around.withheld === 'jobs' && asksForJob(request)) return !this.state.transaction;
    // The replies to come show whether this EXEC belongs to the WATCH that was lost.
    return request.command.name === 'exec' && this.state.watch === 'lost' && exchange.firstUnanswered !== null;
  }

  /** What Redis is sent in place of a request, if anything. */
  private rewritten(request: ClientRequest, exchange: Exchange, nowMs: number): Frame | null {
    const { state } = this;
    const { name, blocks } = request.command;
    if (!request.isWhole || exchange.isUnframed) return null;
    if (name === 'client|reply') return /^(off|skip)$/i.test(request.words().slice(2).join(' ')) ? REPLY_ON : null;
    if (name === 'exec' && state.watch === 'lost' && state.transaction?.isAborted === false) {
      request.standInReply = textFrame(state.protocol === 3 ? '_\r\n' : '*-1\r\n');
      return DISCARD;
    }
    if (blocks) {
      const waitedMs = nowMs - Math.max(request.arrivedAtMs, this.answeredAtMs, exchange.answeredAtMs);
      const isOverdue = waitedMs > NEGLIGIBLE_MS && !exchange.firstUnanswered;
      return isOverdue ? withTimeLeft(name, request.words(), waitedMs) : null;
    }
    return this.around.memory.translate(request);
  }
}
