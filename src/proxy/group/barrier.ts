/**
 * X5. The reply to a write is held until a barrier that was sent after that reply has passed. One barrier serves all
 * connections, so its cost is shared among all writes that arrive while the one before is under way.
 */

export interface BarrierWaiter {
  readonly hasHeldReplies: boolean;
  advance(): void;
}

export interface BarrierTarget {
  /** False if replies leave unconfirmed. */
  readonly confirmsWrites: boolean;
  /**
   * Sends one barrier, and gives whether enough replicas have all that the primary had before it. Null while there is
   * no primary to ask.
   */
  confirm(): Promise<boolean | null>;
  /** A barrier has passed, and no reply waits for another. */
  onLull(): void;
}

export class Barrier {
  /** The number of the last barrier that has passed. It vouches for all before it. */
  passed = 0;
  readonly counts = { barriers: 0, waitedMs: 0 };
  /** The number of the barrier that is sent next. */
  private next = 1;
  private readonly waiters = new Set<BarrierWaiter>();
  private isRunning = false;

  constructor(private readonly target: BarrierTarget) {}

  /** Gives the number of the barrier that a reply must wait for, or 0 if it need not. */
  take(waiter: BarrierWaiter): number {
    if (!this.target.confirmsWrites) return 0;
    this.waiters.add(waiter);
    this.wake();
    return this.next;
  }

  /** The barrier begins once Node has read all sockets, so that it covers all replies that have come together. */
  wake(): void {
    if (this.isRunning || this.waiters.size === 0) return;
    this.isRunning = true;
    setImmediate(() => void this.sendOne());
  }

  private async sendOne(): Promise<void> {
    const number = this.next++;
    const sentAtMs = performance.now();
    const isConfirmed = await this.target.confirm();
    if (isConfirmed) this.passed = number;
    if (isConfirmed !== null) {
      this.counts.barriers++;
      this.counts.waitedMs += performance.now() - sentAtMs;
    }
    for (const waiter of this.waiters) {
      if (isConfirmed) waiter.advance();
      if (!waiter.hasHeldReplies) this.waiters.delete(waiter);
    }
    this.isRunning = false;
    if (isConfirmed && this.waiters.size === 0) this.target.onLull();
    if (isConfirmed !== null) this.wake();
  }
}
