import type { Action, StepResult } from '../io.ts';
import type { Trouble, TroubleCode } from '../model/status.ts';
import type { ProposalKind } from '../write-order.ts';

/** One run of `Member.decide`: its time, and what the rules have decided so far. */
export class Step implements StepResult {
  readonly actions: Action[] = [];
  readonly troubles: Trouble[] = [];
  readonly proposals: ProposalKind[] = [];
  wakeAtMs = Infinity;

  constructor(
    readonly nowMs: number,
    readonly wallClockMs: number,
  ) {}

  /**
   * Whether a deadline has passed. If not, the next step is scheduled for when the answer changes, so a rule that
   * waits cannot be forgotten. A predicate that takes a `Step` may do that through this method, and changes nothing else.
   */
  hasPassed(deadlineMs: number): boolean {
    if (this.nowMs >= deadlineMs) return true;
    this.wakeAt(deadlineMs);
    return false;
  }

  /** Schedules the next step, unless an earlier one is scheduled. */
  wakeAt(atMs: number): void {
    if (atMs < this.wakeAtMs) this.wakeAtMs = atMs;
  }

  /** For a rule that has changed what an earlier rule of this step went by. */
  wakeAtOnce(): void {
    this.wakeAt(this.nowMs + 1);
  }

  act(action: Action): void {
    this.actions.push(action);
  }

  /** A trouble is shown for as long as every step reports it. */
  reportTrouble(code: TroubleCode, reason: string, remedy: string): void {
    this.troubles.push({ code, reason, remedy });
  }
}
