import { backoffMs, keepTrying, type Backoff } from './retry.ts';

export interface ReconcilerOptions {
  /** Compares what is with what should be, and mends the difference. Gives the time until the next pass, or null. */
  readonly pass: () => Promise<number | null>;
  readonly backoff: Backoff;
  /** Called after each failed pass, until the reconciler is stopped. */
  readonly onError: (error: unknown) => void;
}

/** Runs one pass at a time: when woken, when the last pass asked for it, and with backoff after a failure. */
export class Reconciler {
  private timer: NodeJS.Timeout | undefined;
  private dueAtMs = Infinity;
  private retries = new AbortController();
  private running = Promise.resolve();
  private failuresInARow = 0;
  private isStopped = false;

  constructor(private readonly options: ReconcilerOptions) {}

  /** Asks for a pass within `delayMs`. The earliest request counts, and it cuts the wait after a failure short. */
  wake(delayMs = 0): void {
    const atMs = performance.now() + delayMs;
    if (this.isStopped || this.dueAtMs <= atMs) return;
    clearTimeout(this.timer);
    this.dueAtMs = atMs;
    this.timer = setTimeout(() => this.queuePass(), delayMs).unref();
  }

  /** Resolves once the pass that is under way has ended. No other follows. */
  stop(): Promise<void> {
    this.isStopped = true;
    clearTimeout(this.timer);
    this.retries.abort();
    return this.running;
  }

  /** The abort also drops a pass that is still queued, so any number of requests during a pass cause one more. */
  private queuePass(): void {
    this.dueAtMs = Infinity;
    this.retries.abort();
    const { signal } = (this.retries = new AbortController());
    this.running = this.running.then(async () => {
      // The backoff goes on from where it was, so that frequent requests do not make the retries frequent too.
      const { backoff } = this.options;
      const firstMs = backoffMs(backoff, this.failuresInARow);
      const restMs = await keepTrying(() => this.runPass(), { backoff: { ...backoff, firstMs }, signal });
      if (typeof restMs === 'number') this.wake(restMs);
    });
  }

  private async runPass(): Promise<number | null> {
    try {
      const restMs = await this.options.pass();
      this.failuresInARow = 0;
      return restMs;
    } catch (error) {
      this.failuresInARow++;
      if (!this.isStopped) this.options.onError(error);
      throw error;
    }
  }
}
