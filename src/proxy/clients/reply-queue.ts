import type { Writable } from 'node:stream';
import { Batch } from '../protocol/batch.ts';
import { sizeOf, type Frame } from '../protocol/frame.ts';

/** Replies that leave together, once the barrier with this number has passed. */
interface HeldReplies {
  readonly barrier: number;
  readonly sinceMs: number;
  readonly batch: Batch;
}

/** A client's replies, in order. Whatever follows the reply to a write waits with it (X5). */
export class ReplyQueue {
  heldBytes = 0;
  private readonly ready = new Batch();
  private held: HeldReplies[] = [];

  /** Since when a reply has waited for its barrier. Null if none does. */
  get heldSinceMs(): number | null {
    return this.held[0]?.sinceMs ?? null;
  }

  /** `barrier` is 0 for a reply that needs none. */
  add(reply: Frame, barrier: number): void {
    let last = this.held.at(-1);
    if (barrier > (last?.barrier ?? 0)) {
      last = { barrier, sinceMs: performance.now(), batch: new Batch() };
      this.held.push(last);
    }
    if (last) this.heldBytes += sizeOf(reply);
    (last?.batch ?? this.ready).add(reply);
  }

  /** Writes all that may leave, given the number of the last barrier that has passed. */
  writeTo(socket: Writable, passed: number): void {
    this.ready.writeTo(socket);
    for (let [first] = this.held; first && first.barrier <= passed; [first] = this.held) {
      this.held.shift();
      this.heldBytes -= first.batch.bytes;
      first.batch.writeTo(socket);
    }
  }

  dropHeld(): void {
    this.held = [];
    this.heldBytes = 0;
  }
}
