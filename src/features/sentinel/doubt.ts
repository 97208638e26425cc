import type { MemberStatus } from '../../core/model/status.ts';
import type { Topology } from './topology.ts';

/** Under the timeouts of most clients. One with a shorter timeout asks the next agent, as after any other answer. */
export const MAX_HOLD_MS = 900;
const ELECTION_TIMEOUTS = 2;

/**
 * Holds questions about the primary while an election is likely to answer them soon. A client that is told "down"
 * backs off, node-redis for a whole second; one that is held has the new primary as soon as this agent does.
 */
export class Doubt {
  private sinceMs: number | null = null;
  private hold: { readonly ended: Promise<void>; end(): void } | null = null;

  /** Null to answer now. */
  wait(status: MemberStatus, topology: Topology): Promise<void> | null {
    if (!this.isWorthWaiting(status, topology)) return null;
    if (!this.hold) {
      let resolve = (): void => {};
      const ended = new Promise<void>((given) => (resolve = given));
      const timer = setTimeout(() => this.release(), MAX_HOLD_MS);
      const end = (): void => {
        clearTimeout(timer);
        resolve();
      };
      this.hold = { ended, end };
    }
    return this.hold.ended;
  }

  follow(status: MemberStatus, topology: Topology): void {
    if (!this.isWorthWaiting(status, topology)) this.release();
  }

  release(): void {
    this.hold?.end();
    this.hold = null;
  }

  private isWorthWaiting({ role }: MemberStatus, { primary, isolated, timeoutMs }: Topology): boolean {
    const nowMs = performance.now();
    this.sinceMs = primary ? null : (this.sinceMs ?? nowMs);
    // A primary that is cut off will be the last to hear of its successor.
    if (this.sinceMs === null || (role === 'primary' && isolated)) return false;
    return nowMs - this.sinceMs < ELECTION_TIMEOUTS * timeoutMs;
  }
}
