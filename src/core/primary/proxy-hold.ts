import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';

/**
 * Before a handover stops the writes, the proxies hold new commands and finish those that are under way. So the
 * demotion leaves the outcome of none in doubt. A proxy that is dead or slow delays the handover only briefly.
 */
export class ProxyHold {
  private hold: { readonly sinceMs: number; isAwaited: boolean } | null = null;

  constructor(private readonly state: Needs<'proxies' | 'timing'>) {}

  get isOn(): boolean {
    return this.hold !== null;
  }

  /** Begins the hold, or follows it. Call it in each step for as long as it gives `awaited`. */
  advance(step: Step): 'awaited' | 'done' {
    const { proxies, timing } = this.state;
    const hold = (this.hold ??= { sinceMs: step.nowMs, isAwaited: true });
    hold.isAwaited &&= proxies.areBusy && !step.hasPassed(hold.sinceMs + timing.proxyHoldMs);
    return hold.isAwaited ? 'awaited' : 'done';
  }

  end(): void {
    this.hold = null;
  }
}
