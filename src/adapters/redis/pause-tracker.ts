import type { DesiredRedisState } from '../../core/model/redis.ts';
import { hasSucceeded, type BatchResult } from './connection.ts';

type OnResult = (result: BatchResult) => void;

/**
 * Tracks the CLIENT PAUSE of a handover, which a view does not show. The agent sends CLIENT UNPAUSE only while its own
 * pause may be in force, so that it leaves anybody else's alone.
 */
export class PauseTracker {
  /** The agent's last pause. Its end is unknown until Redis has answered. */
  private pause: { endsAtMs: number } | null = null;

  get mayBeInForce(): boolean {
    return this.pause !== null && performance.now() < this.pause.endsAtMs;
  }

  /** Gives the handler for the result of the batch. Null for parking, which neither starts nor ends a pause. */
  beforeSteering(desired: DesiredRedisState): OnResult | null {
    if (desired.kind === 'parked') return null;
    if (desired.kind === 'replica' || desired.pauseMs === 0) return this.beforeUnpause();
    const pause = (this.pause = { endsAtMs: Infinity });
    return () => (pause.endsAtMs = performance.now() + desired.pauseMs);
  }

  /** Gives the handler for the result of the batch. It forgets the pause if the batch succeeded and no newer one began. */
  beforeUnpause(): OnResult {
    const { pause } = this;
    return (result) => {
      if (hasSucceeded(result) && this.pause === pause) this.pause = null;
    };
  }

  onDown(): void {
    this.pause = null;
  }
}
