import { stopDeadlinesOf, type StopDeadlines } from '../timing.ts';
import type { Needs } from './member-state.ts';

/** Whether this member has been told to stop, and how much time it has left. `Shutdown` carries the stop out. */
export class StopRequest {
  private request: { readonly sinceMs: number; readonly lingerMs: number } | null = null;

  constructor(private readonly state: Needs<'options' | 'timing'>) {}

  onStop(nowMs: number, lingerMs: number): void {
    this.request = { sinceMs: this.request?.sinceMs ?? nowMs, lingerMs };
  }

  get isRequested(): boolean {
    return this.request !== null;
  }

  /** Infinity while no stop is requested. */
  get sinceMs(): number {
    return this.request?.sinceMs ?? Infinity;
  }

  /** How long to stay in a group that serves, for the sake of clients that are still led here. */
  get lingerMs(): number {
    return this.request?.lingerMs ?? 0;
  }

  get deadlines(): StopDeadlines {
    return stopDeadlinesOf(this.sinceMs, this.state.options.stopTimeoutMs, this.state.timing);
  }
}
