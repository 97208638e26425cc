/** The Sentinel port shares its thread with the heartbeat, so all its work is done in short, fair turns. */

const TURN_MS = 1;

export interface Worker {
  /** Does one small piece of work, and says whether there may be another. */
  work(): boolean;
  /** Sends what that work has made. */
  flush(): void;
}

/** What one worker may do before the next has its go. */
const PIECES_IN_A_ROW = 8;

export class Pacer {
  /** In the order of their turns. */
  private readonly waiting = new Set<Worker>();
  private due = false;

  wake(worker: Worker): void {
    this.waiting.add(worker);
    this.schedule();
  }

  private schedule(): void {
    if (this.due || this.waiting.size === 0) return;
    this.due = true;
    setImmediate(this.turn);
  }

  private readonly turn = (): void => {
    const endsAtMs = performance.now() + TURN_MS;
    for (const worker of this.waiting) {
      this.waiting.delete(worker);
      let pieces = 0;
      while (worker.work()) {
        if (++pieces < PIECES_IN_A_ROW && performance.now() < endsAtMs) continue;
        this.waiting.add(worker);
        break;
      }
      worker.flush();
      if (performance.now() >= endsAtMs) break;
    }
    this.due = false;
    this.schedule();
  };
}
