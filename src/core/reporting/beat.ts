import type { Step } from '../state/step.ts';
import type { Timing } from '../timing.ts';

/**
 * The regular moment at which a member reports and polls Redis although nothing has happened. The primary's beat is
 * the heartbeat. A replica beats when a heartbeat arrives, so that it wakes once for both, and by its own slower timer
 * only if none does. A candidate's timer is slower still, since an election runs on reports that are sent at once.
 */
export class Beat {
  private lastAtMs = -Infinity;
  private hasHeardHeartbeat = false;

  onHeartbeat(): void {
    this.hasHeardHeartbeat = true;
  }

  /** Resets the timer. Call it when a report is about to go out anyway. */
  reset(nowMs: number): void {
    this.lastAtMs = nowMs;
  }

  update(step: Step, timing: Timing, role: keyof Timing['beatMs']): 'beat' | 'between beats' {
    // A heartbeat that closely follows another was sent for a change, and not on the primary's beat.
    const isPrompted = this.hasHeardHeartbeat && step.nowMs >= this.lastAtMs + timing.heartbeatMs / 2;
    this.hasHeardHeartbeat = false;
    if (!isPrompted && !step.hasPassed(this.lastAtMs + timing.beatMs[role])) return 'between beats';
    this.lastAtMs = step.nowMs;
    step.wakeAt(step.nowMs + timing.beatMs[role]);
    return 'beat';
  }
}
