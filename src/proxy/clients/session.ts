import type { Socket } from 'node:net';
import { Conversation, type Surroundings } from '../conversation/conversation.ts';
import type { Barrier } from '../group/barrier.ts';
import type { MoveKind } from '../group/primary.ts';
import type { PrimaryRoute } from '../group/route.ts';
import { textFrame } from '../protocol/frame.ts';
import { Reader } from './reader.ts';
import { RedisSide, type ClientSide } from './redis-side.ts';
import { ReplyQueue } from './reply-queue.ts';

/** Why the proxy has closed a client's connection of its own accord. */
export const CLOSE_REASONS = ['unknown-outcome', 'unconfirmed', 'cannot-move', 'timeout', 'memory'] as const;
export type CloseReason = (typeof CLOSE_REASONS)[number];

export interface SessionContext extends Surroundings {
  readonly route: PrimaryRoute;
  readonly barrier: Barrier;
  /** How many bytes of replies may wait for one client before the proxy stops reading them from Redis. */
  readonly replyLimitBytes: number;
  onClosedByProxy(reason: CloseReason): void;
}

/** A client that hangs up after it has waited this long has given up, and will send its commands again. */
const GIVING_UP_MS = 100;

/** One client: its socket, its conversation, and the replies that wait for it. */
export class Session implements ClientSide {
  readonly client: Socket;
  readonly conversation: Conversation;
  readonly redis: RedisSide;
  activeAtMs = performance.now();
  private readonly reader = new Reader((chunk) => this.onData(chunk));
  private readonly replies = new ReplyQueue();
  /** `ended`: the client sends no more. `closing`: only the replies that are left will be written. */
  private phase: 'open' | 'ended' | 'closing' = 'open';
  private isReading = true;

  constructor(
    accepted: Socket,
    private readonly context: SessionContext,
  ) {
    this.conversation = new Conversation(
      context,
      (reply, isWrite) => this.replies.add(reply, isWrite ? context.barrier.take(this) : 0),
      this.reader.allocate,
    );
    this.redis = new RedisSide(this, context.route);
    const client = (this.client = this.reader.adopt(accepted));
    client.on('drain', () => this.advance());
    client.on('end', () => this.onEnd());
    client.on('error', () => client.destroy());
    client.on('close', () => this.abort());
    this.redis.connectIfPossible();
  }

  get hasEnded(): boolean {
    return this.phase === 'ended';
  }

  get heldBytes(): number {
    const inSockets = this.client.writableLength + (this.redis.socket?.unsentBytes ?? 0);
    return this.conversation.heldBytes + this.replies.heldBytes + inSockets;
  }

  get hasHeldReplies(): boolean {
    return this.replies.heldSinceMs !== null;
  }

  /** Does whatever can be done now. Each event ends in this. */
  advance(): void {
    this.redis.advance();
    this.replies.writeTo(this.client, this.context.barrier.passed);
    if (this.phase !== 'closing') {
      this.applyBackpressure();
      this.recycleChunks();
    } else if (!this.hasHeldReplies && this.client.writable) {
      this.client.destroySoon();
    }
  }

  /** The proxy leaves the Redis that it has used. After a handover, a barrier on the next confirms the held replies. */
  onMove(kind: MoveKind): void {
    if (kind !== 'handover' && this.hasHeldReplies) this.abort('unconfirmed');
    else this.redis.onMove(kind);
  }

  /** Ends what has waited too long (X4). */
  onTick(nowMs: number): void {
    const { conversation, redis } = this;
    const { route, withheld } = this.context;
    if (route.isOverdue(this.replies.heldSinceMs ?? nowMs, nowMs)) this.abort('unconfirmed');
    if (this.phase === 'closing' && route.isOverdue(this.activeAtMs, nowMs)) this.client.destroy();
    redis.onTick(nowMs);

    const waiting = conversation.firstWaiting;
    if (!waiting || conversation.exchange?.firstUnanswered || withheld !== 'nothing') return;
    if (!route.isOverdue(Math.max(waiting.arrivedAtMs, redis.waitsFromMs), nowMs)) return;
    const canGoOn = conversation.failWaiting(textFrame(`-MASTERDOWN ${route.whyClosed()}\r\n`));
    if (canGoOn && this.phase === 'open') this.advance();
    else this.close('timeout');
  }

  /** Closes the connection once the replies that Redis has given have been confirmed and written. */
  close(reason?: CloseReason): void {
    if (this.phase === 'closing') return;
    this.phase = 'closing';
    this.activeAtMs = performance.now();
    this.redis.close();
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

  private onData(chunk: Buffer): void {
    if (this.phase === 'closing') return;
    this.conversation.onClientData(chunk, (this.activeAtMs = performance.now()));
    this.advance();
  }

  private onEnd(): void {
    if (this.phase === 'closing') return;
    this.phase = 'ended';
    const { firstWaiting, exchange } = this.conversation;
    const isOver = firstWaiting
      ? this.context.route.gate !== 'everything' && performance.now() - firstWaiting.arrivedAtMs > GIVING_UP_MS
      : !(this.redis.socket && exchange);
    if (isOver) this.close();
    else this.advance();
  }

  /** A side that does not read slows only its own connection. */
  private applyBackpressure(): void {
    const { client, context } = this;
    const { socket: redis } = this.redis;
    const requestBytes = this.conversation.waitingBytes + (redis?.isBackedUp ? redis.unsentBytes : 0);
    const shouldRead = requestBytes <= context.limit.keepBytes;
    if (shouldRead && !this.isReading) client.resume();
    if (!shouldRead && this.isReading) client.pause();
    this.isReading = shouldRead;
    const replyBytes = this.replies.heldBytes + (client.writableNeedDrain ? client.writableLength : 0);
    redis?.setReading(replyBytes <= context.replyLimitBytes);
  }

  /** What is kept for longer than a request and its reply last is always a copy. */
  private recycleChunks(): void {
    const { reader, conversation } = this;
    const { socket: redis } = this.redis;
    if (!redis) return;
    if (reader.hasLentBlocks && !conversation.holdsRequests && redis.unsentBytes === 0) reader.recycle();
    if (!redis.reader.hasLentBlocks || conversation.exchange?.holdsReplies) return;
    if (!this.hasHeldReplies && this.client.writableLength === 0) redis.reader.recycle();
  }
}
