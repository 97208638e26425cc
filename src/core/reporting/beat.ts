import type { Timing } from '../timing.ts';
import type { Turn } from '../state/step.ts';

/**
 * A follower keeps the primary's beat, so that an idle agent wakes once for both, and its own only when that fails.
 * An election runs on news, and beats would only be in its way.
 */
const HEARTBEATS_PER_BEAT = { leader: 1, follower: 1.5, candidate: 2 } as const;

/** When a member reports and looks at its Redis, though nothing has happened. */
export class Beat {
  private atMs = -Infinity;
  private heardHeartbeat = false;

  onHeartbeat(): void {
    this.heardHeartbeat = true;
  }

  /** The member is about to send news, and that does for a beat. */
  restart(nowMs: number): void {
    this.atMs = nowMs;
  }

  /** Whether this turn is on the beat. */
  falls(turn: Turn, { heartbeatMs }: Timing, part: keyof typeof HEARTBEATS_PER_BEAT): boolean {
    const intervalMs = heartbeatMs * HEARTBEATS_PER_BEAT[part];
    // A heartbeat that follows closely on another is the primary's news, and not its beat.
    const prompted = this.heardHeartbeat && turn.nowMs >= this.atMs + heartbeatMs / 2;
    const falls = prompted || turn.passed(this.atMs + intervalMs);
    this.heardHeartbeat = false;
    if (falls) turn.passed((this.atMs = turn.nowMs) + intervalMs);
    return falls;
  }
}
