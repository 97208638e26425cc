import type { Action } from '../io.ts';
import type { Trouble, TroubleCode } from '../model/status.ts';

/** One round of deciding: its time, and what comes of it. */
export class Turn {
  readonly actions: Action[] = [];
  readonly troubles: Trouble[] = [];
  wakeAtMs = Infinity;

  constructor(
    readonly nowMs: number,
    readonly wallClockMs: number,
  ) {}

  /** Whether a deadline has passed. Asking sets the alarm for it, so no rule can wait and never be woken. */
  passed(deadlineMs: number): boolean {
    if (this.nowMs >= deadlineMs) return true;
    if (deadlineMs < this.wakeAtMs) this.wakeAtMs = deadlineMs;
    return false;
  }

  act(action: Action): void {
    this.actions.push(action);
  }

  trouble(code: TroubleCode, reason: string, remedy: string): void {
    this.troubles.push({ code, reason, remedy });
  }
}
