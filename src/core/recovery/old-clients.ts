import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';

/**
 * The clients of a demoted primary. The demotion disconnects them, but some reconnect to the same Redis before there is
 * a new primary to find. So they are disconnected once more.
 */
export class OldClients {
  /** When Redis was last seen as a primary. Null once its clients from that time have been disconnected. */
  private wasPrimaryAtMs: number | null = null;

  constructor(private readonly state: Needs<'redis' | 'timing'>) {}

  /** `staysParked` is false once Redis is to follow the new primary, or to stop. */
  update(step: Step, staysParked: boolean): void {
    const { redis, timing } = this.state;
    if (!redis.view) this.wasPrimaryAtMs = null;
    else if (redis.view.role === 'primary') this.wasPrimaryAtMs = step.nowMs;
    else if (this.wasPrimaryAtMs !== null) {
      if (staysParked && !step.hasPassed(this.wasPrimaryAtMs + timing.heartbeatMs)) return;
      this.wasPrimaryAtMs = null;
      step.act({ kind: 'disconnectClients', reason: 'disconnecting clients, so that they look for the new primary' });
    }
  }
}
