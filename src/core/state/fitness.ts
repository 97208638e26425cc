import type { Needs } from './member-state.ts';

/** Whether this member should be primary, and how much it is preferred. */
export class Fitness {
  private healthFailure: string | null = null;
  private maintenance = false;

  constructor(private readonly state: Needs<'options' | 'redis' | 'portChecks'>) {}

  onHealthCheck(failure: string | null): void {
    this.healthFailure = failure;
  }

  onMaintenance(on: boolean): void {
    this.maintenance = on;
  }

  get isInMaintenance(): boolean {
    return this.maintenance;
  }

  /** The priority that elections go by. */
  get priority(): number {
    return this.maintenance ? 0 : this.state.options.priority;
  }

  /** Why this member should be neither ready nor primary, or null if it is fit. */
  get unfitReason(): string | null {
    const { redis, portChecks } = this.state;
    if (this.maintenance) return 'it is in maintenance';
    if (redis.view?.detour === 'stuck') return 'Redis cannot listen on its addresses again';
    if (portChecks.isOwnPortBlocked) return 'no other member can connect to its Redis port';
    return this.healthFailure ?? (redis.view?.diskFailed ? 'Redis cannot write to its disk' : null);
  }
}
