import { setTimeout as sleep } from 'node:timers/promises';
import type { StoreCheck } from './store-check.ts';
import type { Topology } from './topology.ts';

/**
 * Notices when this agent reaches neither most of its group nor the store, and so cannot learn of a new primary.
 * Its port is then closed: a refused connection is the only answer on which every client asks the next Sentinel.
 */
export class CutOff {
  private topology: Topology | null = null;
  private checking = false;
  private isCutOff = false;

  constructor(
    private readonly store: StoreCheck,
    private readonly onChange: (isCutOff: boolean) => void,
  ) {}

  /** Null ends the watch. */
  follow(topology: Topology | null): void {
    this.topology = topology;
    if (topology && !this.isAlone()) this.report(false);
    if (!this.checking) void this.keepChecking();
  }

  private isAlone(): boolean {
    const { topology } = this;
    // An agent that has no record yet knows of no member, not even itself.
    return topology !== null && topology.primary === null && (topology.isolated || topology.usable === 0);
  }

  private async keepChecking(): Promise<void> {
    this.checking = true;
    while (this.topology && this.isAlone()) {
      const { timeoutMs, usable } = this.topology;
      // A first read takes longer, as it has to connect.
      const answers = await this.store.answers(usable === 0 ? timeoutMs : timeoutMs / 4);
      if (this.isAlone()) this.report(!answers);
      await sleep(timeoutMs / 2, undefined, { ref: false });
    }
    this.checking = false;
  }

  private report(isCutOff: boolean): void {
    if (isCutOff === this.isCutOff) return;
    this.isCutOff = isCutOff;
    this.onChange(isCutOff);
  }
}
