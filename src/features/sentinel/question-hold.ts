import type { MemberStatus } from '../../core/model/status.ts';
import type { Topology } from './topology.ts';

/** Shorter than the timeouts of most clients. A client that times out sooner asks the next agent, which does no harm. */
export const MAX_HOLD_MS = 900;
/** Questions are held only during this many failure timeouts after the primary became unknown. */
const ELECTION_TIMEOUTS = 2;

/**
 * Holds questions about the primary while an election is likely to answer them soon. A client that is told "down"
 * backs off, node-redis for a whole second. A client that is held learns the new primary as soon as this agent does.
 */
export class QuestionHold {
  private primaryUnknownSinceMs: number | null = null;
  private hold: { readonly ended: Promise<void>; end(): void } | null = null;

  /** Gives a promise that resolves when the question should be answered, or null to answer it now. */
  wait(status: MemberStatus, topology: Topology): Promise<void> | null {
    this.notePrimary(topology);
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

  update(status: MemberStatus, topology: Topology): void {
    this.notePrimary(topology);
    if (!this.isWorthWaiting(status, topology)) this.release();
  }

  release(): void {
    this.hold?.end();
    this.hold = null;
  }

  private notePrimary({ primary }: Topology): void {
    this.primaryUnknownSinceMs = primary ? null : (this.primaryUnknownSinceMs ?? performance.now());
  }

  private isWorthWaiting({ role }: MemberStatus, { isolated, timeoutMs }: Topology): boolean {
    // A primary that is cut off answers at once, since it will be the last to hear of its successor.
    if (this.primaryUnknownSinceMs === null || (role === 'primary' && isolated)) return false;
    return performance.now() - this.primaryUnknownSinceMs < ELECTION_TIMEOUTS * timeoutMs;
  }
}
