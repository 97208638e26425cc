/** The Sentinel port shares its thread with the heartbeat, so clients are served round-robin, in turns of 1 ms. */

const TURN_MS = 1;

export interface Schedulable {
  /** Does one small piece of work, and says whether there may be another. */
  work(): boolean;
  /** Sends the output of the work done so far. */
  flush(): void;
}

/** How often `work` is called for one client before the next client is served. */
const PIECES_IN_A_ROW = 8;

export class TurnScheduler {
  /** The clients that have work to do, in the order in which they will be served. */
  private readonly waiting = new Set<Schedulable>();
  private isScheduled = false;

  wake(client: Schedulable): void {
    this.waiting.add(client);
    this.schedule();
  }

  private schedule(): void {
    if (this.isScheduled || this.waiting.size === 0) return;
    this.isScheduled = true;
    setImmediate(this.turn);
  }

  private readonly turn = (): void => {
    const endsAtMs = performance.now() + TURN_MS;
    for (const client of this.waiting) {
      this.waiting.delete(client);
      let pieces = 0;
      while (client.work()) {
        if (++pieces < PIECES_IN_A_ROW && performance.now() < endsAtMs) continue;
        this.waiting.add(client);
        break;
      }
      client.flush();
      if (performance.now() >= endsAtMs) break;
    }
    this.isScheduled = false;
    this.schedule();
  };
}
