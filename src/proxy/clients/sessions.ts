import type { Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import type { KeepLimit } from '../protocol/framer.ts';
import type { MoveKind } from '../group/primary.ts';
import { Session, type SessionContext } from './session.ts';

/** The most that all connections together may have the proxy keep. Above it, those that hold most are closed. */
const MAX_HELD_BYTES = 256 * 1024 * 1024;
const USUAL_KEEP_BYTES = 1024 * 1024;
/** The keep limit while all connections together hold more than a quarter of MAX_HELD_BYTES. */
const TIGHT_KEEP_BYTES = 16 * 1024;
/** Idle connections follow a move at this pace, so that they do not delay the busy ones. */
const IDLE_CONNECTS_PER_TICK = 200;
/** The longest that writes wait for subscribers to reach a new primary. */
const LISTENERS_MS = 50;

/** All clients' sessions, and the memory that they share. */
export class Sessions implements KeepLimit {
  keepBytes = USUAL_KEEP_BYTES;
  /** As of the last tick. */
  heldBytes = 0;
  /** As of the last tick: a client has asked for a job with a blocking command. */
  hasWorkers = false;
  readonly all = new Set<Session>();

  add(client: Socket, context: SessionContext): Session {
    const session = new Session(client, context);
    this.all.add(session);
    session.client.on('close', () => this.all.delete(session));
    return session;
  }

  advance(): void {
    for (const session of this.all) session.advance();
  }

  onMove(kind: MoveKind): void {
    for (const session of this.all) session.onMove(kind);
  }

  /** The sessions that would miss something if others wrote before they were back: subscribers, and blocked readers. */
  listeners(): Session[] {
    return [...this.all].filter(({ conversation: { state, firstWaiting } }) => {
      return state.isListening || (firstWaiting?.command.blocks && firstWaiting.command.effect === 'read');
    });
  }

  async awaitConnected(listeners: readonly Session[]): Promise<void> {
    const endsAtMs = performance.now() + LISTENERS_MS;
    const isBack = (session: Session): boolean => !this.all.has(session) || !!session.conversation.exchange?.isRestored;
    while (!listeners.every(isBack) && performance.now() < endsAtMs) await sleep(1);
  }

  /** Gives true once every session is at rest, or false as soon as that is no longer wanted. */
  async awaitRest(isWanted: () => boolean): Promise<boolean> {
    for (let busy = [...this.all]; isWanted(); await sleep(1)) {
      for (const { redis } of busy) if (redis.isAtRest) redis.noteRest();
      busy = busy.filter((session) => session.hasHeldReplies || !session.redis.isAtRest);
      if (busy.length === 0) return true;
    }
    return false;
  }

  onTick(nowMs: number): void {
    let connects = 0;
    this.heldBytes = 0;
    this.hasWorkers = false;
    for (const session of this.all) {
      session.onTick(nowMs);
      if (session.redis.isUnconnected && connects++ < IDLE_CONNECTS_PER_TICK) session.redis.connectIfPossible();
      this.heldBytes += session.heldBytes;
      this.hasWorkers ||= session.conversation.isWorker;
    }
    this.keepBytes = this.heldBytes > MAX_HELD_BYTES / 4 ? TIGHT_KEEP_BYTES : USUAL_KEEP_BYTES;
    if (this.heldBytes > MAX_HELD_BYTES) this.closeLargest();
  }

  private closeLargest(): void {
    for (const session of [...this.all].sort((a, b) => b.heldBytes - a.heldBytes)) {
      if (this.heldBytes <= MAX_HELD_BYTES) return;
      this.heldBytes -= session.heldBytes;
      session.abort('memory');
    }
  }
}
