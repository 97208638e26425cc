import type { Socket } from 'node:net';
import { Conversation, type Obstacle, type Surroundings } from '../conversation/conversation.ts';
import type { Barrier } from '../group/barrier.ts';
import type { MoveKind, Route } from '../group/route.ts';
import type { Batch } from '../protocol/batch.ts';
import { textFrame } from '../protocol/frame.ts';
import { readAccepted } from './reading.ts';
import { ReplyQueue } from './reply-queue.ts';
import { Upstream, type UpstreamEvents } from './upstream.ts';

/** Why the proxy has closed a client's connection of its own accord. */
export const CLOSE_REASONS = ['unknown-outcome', 'unconfirmed', 'cannot-move', 'timeout', 'memory'] as const;
export type CloseReason = (typeof CLOSE_REASONS)[number];

export interface SessionContext extends Surroundings {
  readonly route: Route;
  readonly barrier: Barrier;
  /** How many bytes of replies may wait for one client before the proxy stops reading them from Redis. */
  readonly replyLimitBytes: number;
  onClosedByProxy(reason: CloseReason): void;
}

/**
 * Redis drops the replies that it has not written when it closes a connection. It can have such a backlog only once it
 * has filled its socket, which takes more than this.
 */
const NO_BACKLOG_BYTES = 16 * 1024;
/** A client that hangs up after it has waited this long has given up, and will send its commands again. */
const GIVING_UP_MS = 100;

/** One client: its socket, its socket to Redis, and the conversation between the two. */
export class Session implements UpstreamEvents {
  readonly conversation: Conversation;
  readonly client: Socket;
  activeAtMs = performance.now();
  private readonly replies = new ReplyQueue();
  private upstream: Upstream | null = null;
  /**
   * While there is no upstream. `closed by Redis`: it is not yet known why. `resting`: the last attempt failed, and the
   * next waits for `onTick`.
   */
  private gap: 'none' | 'closed by Redis' | 'resting' = 'none';
  /** Redis closed the connection in such a way that a request without a reply had not run, if writes were paused. */
  private wasLeftUntouched = false;
  /** The upstream's count of bytes read, when Redis last had no reply to write. */
  private bytesReadAtRest = 0;
  /** No request counts as having waited from before this. */
  private waitsFromMs = -Infinity;
  /** `ended`: the client sends no more. `closing`: only the replies that are left will be written. */
  private phase: 'open' | 'ended' | 'closing' = 'open';
  private isReadingClient = true;
  private isReadingRedis = true;

  constructor(
    accepted: Socket,
    private readonly context: SessionContext,
  ) {
    this.conversation = new Conversation(context, (reply, isWrite) =>
      this.replies.add(reply, isWrite ? context.barrier.take(this) : 0),
    );
    const client = (this.client = readAccepted(accepted, (chunk) => this.onClientData(chunk)));
    client.on('drain', () => this.advance());
    client.on('end', () => this.onClientEnd());
    client.on('error', () => client.destroy());
    client.on('close', () => this.abort());
    this.connectIfPossible();
  }

  get heldBytes(): number {
    const inSockets = this.client.writableLength + (this.upstream?.unsentBytes ?? 0);
    return this.conversation.heldBytes + this.replies.heldBytes + inSockets;
  }

  get hasHeldReplies(): boolean {
    return this.replies.heldSinceMs !== null;
  }

  /** The session has no connection to Redis, and could make one. */
  get isUnconnected(): boolean {
    return !this.upstream && this.gap !== 'closed by Redis' && this.phase !== 'closing';
  }

  /** How Redis lists this client, if it is connected. */
  get addressAtRedis(): string | undefined {
    return this.upstream?.localAddress;
  }

  /** Since when Redis has owed a reply that it should give at once. */
  private get unansweredSinceMs(): number | null {
    const { exchange } = this.conversation;
    if (!exchange?.firstUnanswered || exchange.blockedBy || !this.isReadingRedis) return null;
    return Math.max(exchange.firstUnanswered.arrivedAtMs, exchange.answeredAtMs, this.waitsFromMs);
  }

  /** Call it while new requests are held. Gives true once a planned move can no longer cut anything short. */
  comeToRest(): boolean {
    const { exchange } = this.conversation;
    if (this.hasHeldReplies) return false;
    if (!this.upstream || exchange?.isUnframed) return true;
    if (!exchange?.isRestored || !exchange.isBetweenFrames) return false;
    if (exchange.firstUnanswered && !exchange.blockedBy) return false;
    this.bytesReadAtRest = this.upstream.bytesRead;
    return true;
  }

  /** Does whatever can be done now. Each event ends in this. */
  advance(): void {
    const { conversation, context } = this;
    if (this.upstream) this.exchangeWithRedis(this.upstream);
    else if (this.gap === 'none' && (conversation.firstWaiting || conversation.state.isListening))
      this.connectIfPossible();
    this.replies.writeTo(this.client, context.barrier.passed);
    if (this.phase !== 'closing') this.applyBackpressure();
    else if (!this.hasHeldReplies && this.client.writable) this.client.destroySoon();
  }

  connectIfPossible(): void {
    const { gate, address } = this.context.route;
    // Redis refuses even to queue a write while it takes none.
    const isOpen = gate === 'everything' || (gate === 'reads' && !this.conversation.state.transaction);
    if (!this.isUnconnected || !address || !isOpen) return;
    this.upstream = new Upstream(address, this);
    this.gap = 'none';
    this.isReadingRedis = true;
  }

  /** The proxy leaves the Redis that it has used. After a handover, a barrier on the next confirms the held replies. */
  onMove(kind: MoveKind): void {
    const isUntouched = this.gap === 'closed by Redis' && this.wasLeftUntouched;
    if (kind === 'failure' && this.hasHeldReplies) this.abort('unconfirmed');
    else this.disconnect(kind === 'handover' && isUntouched ? 'untouched' : kind);
  }

  /** A handover was announced, and has been called off. */
  onHandoverCalledOff(): void {
    if (this.gap === 'closed by Redis') this.disconnect('failure');
  }

  /** Tries again what has failed, and ends what has waited too long (X4). */
  onTick(nowMs: number): void {
    const { conversation, context } = this;
    const { maxWaitMs } = context.route;
    const isOverdue = (sinceMs: number): boolean => nowMs - sinceMs > maxWaitMs;
    if (isOverdue(this.replies.heldSinceMs ?? nowMs)) this.abort('unconfirmed');
    if (this.phase === 'closing' && isOverdue(this.activeAtMs)) this.client.destroy();
    if (this.gap === 'resting') {
      this.gap = 'none';
      this.advance();
    }
    // TCP may take long to recover after packets were dropped, even though Redis answers others again.
    const unansweredSinceMs = this.unansweredSinceMs ?? nowMs;
    if (unansweredSinceMs < context.route.silentAtMs && isOverdue(unansweredSinceMs)) {
      this.disconnect('failure');
      this.advance();
    }
    const waiting = conversation.firstWaiting;
    if (!waiting || conversation.exchange?.firstUnanswered) return;
    if (!isOverdue(Math.max(waiting.arrivedAtMs, this.waitsFromMs))) return;
    const canGoOn = conversation.failWaiting(textFrame(`-MASTERDOWN ${context.route.whyClosed()}\r\n`));
    if (canGoOn && this.phase === 'open') this.advance();
    else this.close('timeout');
  }

  /** Closes the connection once the replies that Redis has given have been confirmed and written. */
  close(reason?: CloseReason): void {
    if (this.phase === 'closing') return;
    this.phase = 'closing';
    this.activeAtMs = performance.now();
    this.upstream?.close();
    this.upstream = null;
    this.gap = 'none';
    this.conversation.end();
    if (reason) this.context.onClosedByProxy(reason);
    // Unread input would turn the close into a reset, which may cost the client its last replies.
    this.client.resume();
    this.advance();
  }

  /** Closes the connection, and never gives the replies that wait for a barrier. */
  abort(reason?: CloseReason): void {
    this.replies.dropHeld();
    this.close(reason);
    if (reason === 'memory') this.client.destroy();
    else this.advance();
  }

  onRedisConnected(out: Batch): void {
    this.bytesReadAtRest = 0;
    this.conversation.connect(out);
    this.advance();
  }

  onRedisData(chunk: Buffer): void {
    const { exchange } = this.conversation;
    exchange?.onRedisData(chunk, (this.activeAtMs = performance.now()));
    if (exchange?.outcome) this.disconnect('failure', 'resting');
    this.advance();
  }

  onRedisDrained(): void {
    this.advance();
  }

  /** Redis closes single connections too, for CLIENT KILL or a timeout. The client must see that as it would directly. */
  onRedisClosed(isClean: boolean): void {
    const { exchange, state } = this.conversation;
    const { route } = this.context;
    if (!exchange) return this.disconnect('failure', 'resting');
    if (state.hasQuit || (this.phase === 'ended' && !this.conversation.firstWaiting)) return this.close();
    const bytesSinceRest = (this.upstream?.bytesRead ?? 0) - this.bytesReadAtRest;
    this.wasLeftUntouched = isClean && exchange.isBetweenFrames && bytesSinceRest < NO_BACKLOG_BYTES;
    this.upstream = null;
    this.gap = 'closed by Redis';
    void route.isRedisStillThere().then((isThere) => {
      if (this.conversation.exchange !== exchange) return;
      if (isThere) this.close();
      else if (!route.isHandingOver) this.disconnect('failure');
      this.advance();
    });
  }

  private onClientData(chunk: Buffer): void {
    if (this.phase === 'closing') return;
    this.conversation.onClientData(chunk, (this.activeAtMs = performance.now()));
    this.advance();
  }

  private onClientEnd(): void {
    if (this.phase === 'closing') return;
    this.phase = 'ended';
    const waiting = this.conversation.firstWaiting;
    const hasGivenUp = waiting !== null && performance.now() - waiting.arrivedAtMs > GIVING_UP_MS;
    if (hasGivenUp || (!waiting && !(this.upstream && this.conversation.exchange))) this.close();
    else this.advance();
  }

  private exchangeWithRedis(upstream: Upstream): void {
    const { conversation } = this;
    if (!conversation.exchange) return;
    if (conversation.firstWaiting) {
      if (!conversation.exchange.firstUnanswered) this.bytesReadAtRest = upstream.bytesRead;
      const obstacle = conversation.send(this.context.route.gate, performance.now());
      if (obstacle) return this.close(obstacle);
    }
    upstream.flush();
    if (this.phase === 'ended' && !conversation.firstWaiting) upstream.end();
  }

  private disconnect(how: MoveKind | 'untouched', gap: 'none' | 'resting' = 'none'): void {
    if (this.phase === 'closing') return;
    const { exchange } = this.conversation;
    if (exchange?.firstUnanswered && exchange.outcome !== 'refused') {
      this.waitsFromMs = this.context.route.closedSinceMs ?? performance.now();
    }
    this.upstream?.close();
    this.upstream = null;
    this.gap = gap;
    const obstacle: Obstacle | null = this.conversation.disconnect(how);
    if (obstacle) this.close(obstacle);
    else if (this.phase === 'ended' && exchange && !this.conversation.firstWaiting) this.close();
  }

  /** A side that does not read slows only its own connection. */
  private applyBackpressure(): void {
    const { client, upstream, context } = this;
    const requestBytes = this.conversation.waitingBytes + (upstream?.unsentBytes ?? 0);
    const readsClient = requestBytes <= context.limit.keepBytes;
    if (readsClient !== this.isReadingClient) {
      this.isReadingClient = readsClient;
      if (readsClient) client.resume();
      else client.pause();
    }
    const replyBytes = this.replies.heldBytes + (client.writableNeedDrain ? client.writableLength : 0);
    const readsRedis = replyBytes <= context.replyLimitBytes;
    if (readsRedis !== this.isReadingRedis) upstream?.setReading((this.isReadingRedis = readsRedis));
  }
}
