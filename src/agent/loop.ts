import type { Action, Decision, Observation, StepResult } from '../core/io.ts';
import type { MemberStatus } from '../core/model/status.ts';
import { Alarm } from './alarm.ts';

/** What the loop needs of the core's `Member`. */
export interface Core {
  /** Gives whether a step should follow. */
  observe(observation: Observation, nowMs: number): boolean;
  decide(nowMs: number, wallClockMs: number): StepResult;
  status(nowMs: number): MemberStatus;
}

export interface LoopOptions {
  readonly perform: (action: Action) => void;
  /** Runs after all of a step's actions have been started. */
  readonly afterStep: (decisions: readonly Decision[], status: MemberStatus) => void;
}

/** Passes observations to the core, runs a step when one is due, and hands the step's actions to `perform`. */
export class Loop {
  private isRunning = false;
  private isStepDue = false;
  private lastActions: readonly Action[] | null = null;
  private readonly alarm = new Alarm(() => this.wake());

  constructor(
    private readonly core: Core,
    private readonly options: LoopOptions,
  ) {}

  readonly observe = (observation: Observation): void => {
    try {
      if (this.core.observe(observation, performance.now())) this.wake();
    } catch (error) {
      // A bug in the core must end the agent, so the error is thrown outside this call. The caller might take it for a
      // failure of its own link or watch, and carry on.
      this.stop();
      process.nextTick(() => {
        throw error;
      });
    }
  };

  status(): MemberStatus {
    return this.core.status(performance.now());
  }

  start(): void {
    this.isRunning = true;
    this.wake();
  }

  stop(): void {
    this.isRunning = false;
    this.alarm.clear();
  }

  /**
   * Schedules a step for when Node has read the sockets. That adds no delay, and one step covers a burst of
   * observations. It also keeps an agent that was stalled from judging its peers silent while their reports are unread.
   */
  private readonly wake = (): void => {
    if (this.isStepDue || !this.isRunning) return;
    this.isStepDue = true;
    setImmediate(this.step);
    // `afterStep` has an immediate of its own, so that a write to the store, which takes a few ticks, is sent first.
    setImmediate(this.afterStep);
  };

  private readonly step = (): void => {
    this.isStepDue = false;
    if (!this.isRunning) return;
    const { actions, wakeAtMs } = this.core.decide(performance.now(), Date.now());
    // Node's timers can fire up to a millisecond early, which would cost a step for nothing.
    this.alarm.set(wakeAtMs + 1);
    for (const action of actions) this.options.perform(action);
    this.lastActions = actions;
  };

  private readonly afterStep = (): void => {
    const actions = this.lastActions;
    this.lastActions = null;
    if (actions) this.options.afterStep(actions.filter(isDecision), this.status());
  };
}

function isDecision(action: Action): action is Decision {
  return 'reason' in action;
}
