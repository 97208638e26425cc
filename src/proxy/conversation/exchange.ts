import { idIn } from '../memory/client-ids.ts';
import type { SharedMemory } from '../memory/shared-memory.ts';
import type { Batch } from '../protocol/batch.ts';
import { SUBSCRIPTION_COMMANDS, SYNCS } from '../protocol/commands.ts';
import { isError, isNull, requestFrame, type Frame } from '../protocol/frame.ts';
import { Framer, type Allocate, type KeepLimit, type Part } from '../protocol/framer.ts';
import { ReplyScanner } from '../protocol/scanners.ts';
import type { ConnectionState } from './connection-state.ts';
import { RefusedRun } from './refused-run.ts';
import type { ClientRequest } from './requests.ts';
import { Restoration } from './restoration.ts';
import { isSubscriptionReply, Subscriptions } from './subscriptions.ts';
import { Unanswered } from './unanswered.ts';
import { asksForJob, endsFraming, isRefusal, type Withheld } from './verdicts.ts';

/** Passes a reply on to the client. `isWrite`: it says that a write has run, and so may have to wait for a barrier. */
export type Deliver = (reply: Frame, isWrite: boolean) => void;

export interface ExchangeRules {
  readonly memory: SharedMemory;
  readonly limit: KeepLimit;
  /** Replies to writes wait for a barrier. */
  readonly confirmsWrites: boolean;
  readonly withheld: Withheld;
  /** Whether a write that Redis has refused should wait and be sent again, and not fail. */
  isWorthRetrying(arrivedAtMs: number): boolean;
}

/** Inside EXEC's reply, these change the protocol or give a number of values that its header does not count. */
const BREAK_EXEC = new Set([...SUBSCRIPTION_COMMANDS, 'hello', 'monitor']);

/** One connection to Redis: the requests that were sent on it, and the matching of its replies with them. */
export class Exchange {
  /**
   * Set when the connection must be dropped. `refused`: Redis ran none of the unanswered requests, and they are to be
   * tried again. `not-restored`: Redis refused a command that restores the connection's state.
   */
  outcome: 'refused' | 'not-restored' | null = null;
  hasUnconfirmedWrites = false;
  answeredAtMs = -Infinity;
  private readonly unanswered = new Unanswered();
  private readonly framer: Framer;
  private readonly restoration: Restoration;
  /** `replica`: the client has asked for the replication stream, and so gets no replies to writes. */
  private framing: 'on' | 'off' | 'sync asked' | 'replica' = 'on';
  private refusedRun: RefusedRun | null = null;
  /** What becomes of the further parts of the last reply. */
  private rest: 'dropped' | 'read' | 'write' = 'read';
  /** The replies still to come for the present command of SUBSCRIPTION_COMMANDS, once its first has come. */
  private subscriptionRepliesLeft = 0;
  private isSendingParts = false;
  private nowMs = 0;

  constructor(
    private readonly state: ConnectionState,
    private readonly rules: ExchangeRules,
    private readonly deliver: Deliver,
    private readonly out: Batch,
    allocate?: Allocate,
  ) {
    this.framer = new Framer(new ReplyScanner(), rules.limit, (reply, part) => this.onReply(reply, part), allocate);
    this.restoration = new Restoration(state, out);
  }

  get isRestored(): boolean {
    return this.restoration.isDone;
  }

  get takesRequests(): boolean {
    return this.isRestored && !this.refusedRun && !this.outcome;
  }

  /** The proxy no longer knows which reply belongs to which request, and only passes bytes on. */
  get isUnframed(): boolean {
    return this.framing !== 'on';
  }

  get firstUnanswered(): ClientRequest | null {
    return this.unanswered.first;
  }

  /** More replies will come even if no more is sent. */
  get awaitsReplies(): boolean {
    return !this.isSendingParts && (this.unanswered.first !== null || this.framer.isStreaming);
  }

  /** The command for which Redis keeps the client waiting, if any. */
  get blockedBy(): ClientRequest | null {
    const { first } = this.unanswered;
    return first?.command.blocks && !this.state.transaction ? first : null;
  }

  /** No request and no reply has crossed the connection only in part. */
  get isBetweenFrames(): boolean {
    return !this.isSendingParts && this.framer.isBetweenFrames && this.subscriptionRepliesLeft === 0;
  }

  /** False if the client or Redis has been given part of something. */
  get canMove(): boolean {
    const isCutShort = this.isSendingParts || this.framer.isStreaming || this.subscriptionRepliesLeft > 0;
    return !isCutShort && !this.isUnframed && this.outcome !== 'not-restored';
  }

  /** Whether any frame still points into a chunk that came from Redis. */
  get holdsReplies(): boolean {
    return this.framer.heldBytes > 0 || this.refusedRun !== null;
  }

  get heldBytes(): number {
    return this.unanswered.heldBytes + this.framer.heldBytes + (this.refusedRun?.heldBytes ?? 0);
  }

  /** `instead` is sent in place of the request's own bytes. */
  send(request: ClientRequest, instead: Frame | null): void {
    if (endsFraming(request)) return this.sendUnframed(request);
    this.out.add(instead ?? (request.frame as Frame));
    this.isSendingParts = request.part === 'first' || request.part === 'middle';
    if (request.isContinuation || this.isUnframed) return;
    if (this.unanswered.isFull && !this.state.hasHiddenReplies) this.stopFraming(request);
    else this.unanswered.add(request, this.rules.limit.keepBytes);
  }

  onRedisData(chunk: Buffer, nowMs: number): void {
    this.nowMs = nowMs;
    this.framer.push(chunk);
  }

  /** Gives the requests that have no reply. */
  close(): ClientRequest[] {
    if (this.state.clientId) this.state.clientId.current = null;
    const requests = this.unanswered.takeAll();
    for (const request of requests) request.standInReply = null;
    return requests;
  }

  /** The proxy will drop no more replies, so Redis is given the client's reply mode, where a command can be put in. */
  private sendUnframed(request: ClientRequest): void {
    const { replyMode, runsAnyCommand } = this.state;
    const takesCommand = runsAnyCommand && !this.isUnframed && !this.isSendingParts;
    if (replyMode !== 'on' && takesCommand) this.out.add(requestFrame(['CLIENT', 'REPLY', replyMode]));
    this.out.add(request.frame as Frame);
    this.stopFraming(request);
  }

  private stopFraming(cause: ClientRequest | null): void {
    if (this.isUnframed) return;
    const isSync = cause !== null && SYNCS.has(cause.command.name) && !this.unanswered.first;
    this.framing = isSync && !this.state.transaction ? 'sync asked' : 'off';
    this.unanswered.takeAll();
    this.framer.stopFraming();
  }

  private onReply(reply: Frame, part: Part): void {
    if (this.outcome) return;
    if (this.refusedRun) {
      const fits = part === 'whole' && !this.state.isUnasked(reply) && this.refusedRun.take(reply);
      if (fits) return this.followRefusedRun(this.refusedRun);
      this.giveUpRefusedRun(this.refusedRun);
    }
    if (part === 'raw' || this.isUnframed) return this.passUnframed(reply);
    if (part === 'middle' || part === 'last') return this.pass(reply, this.rest);
    if (this.state.isUnasked(reply)) return this.pass(reply, 'read');
    if (!this.isRestored) return this.onRestored(reply);

    const request = this.unanswered.first;
    if (request && this.mayRetry(request, reply)) {
      this.refusedRun = new RefusedRun(request, reply, this.rules.limit);
      return this.followRefusedRun(this.refusedRun);
    }
    this.match(reply, part === 'whole');
  }

  /** Gives a reply to the first unanswered request. */
  private match(reply: Frame, isWhole: boolean): void {
    const { state, unanswered } = this;
    const request = unanswered.first;
    if (!request || (state.transaction && BREAK_EXEC.has(request.command.name))) return this.passUnframed(reply);
    const { command } = request;
    this.answeredAtMs = this.nowMs;
    if (command.isForConnection && SUBSCRIPTION_COMMANDS.has(command.name) && !isError(reply)) {
      return isWhole && isSubscriptionReply(reply)
        ? this.onSubscriptionReply(request, reply)
        : this.passUnframed(reply);
    }

    // An error is no success, so it needs no barrier.
    const hasWritten = state.transaction
      ? command.name === 'exec' && state.transaction.hasWrite
      : command.effect === 'write';
    const isWrite = hasWritten && !isError(reply) && !request.standInReply;
    if (command.isSpecial) this.remember(request, reply);
    const isShown = state.onReply(request, reply) === 'shown';
    if (isWrite && !(isShown && this.rules.confirmsWrites)) this.hasUnconfirmedWrites = true;
    unanswered.onAnswered();
    this.pass(request.standInReply ?? reply, !isShown ? 'dropped' : isWrite ? 'write' : 'read');
  }

  private remember(request: ClientRequest, reply: Frame): void {
    const { state, rules } = this;
    rules.memory.onReply(request, reply, this);
    const id = request.command.name === 'client|id' ? idIn(reply) : undefined;
    if (id === undefined) return;
    if (state.clientId) rules.memory.clientIds.remove(state.clientId);
    state.clientId = rules.memory.clientIds.add(id);
  }

  private onSubscriptionReply(request: ClientRequest, reply: Frame): void {
    const subscriptions = (this.state.subscriptions ??= new Subscriptions());
    this.subscriptionRepliesLeft ||= subscriptions.repliesTo(request);
    subscriptions.note(reply);
    this.pass(reply, 'read');
    if (--this.subscriptionRepliesLeft > 0) return;
    this.state.onReply(request, reply);
    this.unanswered.onAnswered();
  }

  private onRestored(reply: Frame): void {
    if (!this.restoration.take(reply)) this.outcome = 'not-restored';
    this.rest = 'dropped';
  }

  private mayRetry(request: ClientRequest, reply: Frame): boolean {
    const { rules, state } = this;
    // A stopping proxy has taken back a worker's request for a job, and the worker is not to see that as a timeout.
    const isTakenBack = rules.withheld !== 'nothing' && asksForJob(request) && isNull(reply);
    const isWorthIt = isTakenBack || (isRefusal(request, reply) && rules.isWorthRetrying(request.arrivedAtMs));
    return isWorthIt && request.frame !== null && !this.isSendingParts && state.canMove;
  }

  private followRefusedRun(run: RefusedRun): void {
    if (run.progress === 'complete') this.outcome = 'refused';
    else if (run.progress === 'broken') this.giveUpRefusedRun(run);
  }

  /** The client gets Redis's replies after all, as it would without the proxy. */
  private giveUpRefusedRun(run: RefusedRun): void {
    this.refusedRun = null;
    for (const reply of run.replies) this.match(reply, true);
  }

  /** Any of these bytes may be the reply to a write. */
  private passUnframed(bytes: Frame): void {
    if (this.framing === 'sync asked') this.framing = isError(bytes) ? 'off' : 'replica';
    this.deliver(bytes, this.framing !== 'replica');
    this.stopFraming(null);
  }

  private pass(reply: Frame, as: 'dropped' | 'read' | 'write'): void {
    this.rest = as;
    if (as !== 'dropped') this.deliver(reply, as === 'write');
  }
}
