import type { Action, Decision, Observation, StepResult } from '../core/io.ts';
import type { MemberStatus } from '../core/model/status.ts';
import { Alarm } from './alarm.ts';

export interface Core {
  /** Whether a step should follow. */
  observe(observation: Observation, nowMs: number): boolean;
  decide(nowMs: number, wallClockMs: number): StepResult;
  status(nowMs: number): MemberStatus;
}

export interface LoopOptions {
  readonly perform: (action: Action) => void;
  /** Runs once a step's actions are on their way. */
  readonly afterStep: (decisions: readonly Decision[], status: MemberStatus) => void;
}

/** Feeds the core, and carries out what it decides. */
export class Loop {
  private running = false;
  private stepDue = false;
  private unreported: readonly Action[] | null = null;
  private readonly alarm = new Alarm(() => this.wake());

  constructor(
    private readonly core: Core,
    private readonly options: LoopOptions,
  ) {}

  readonly observe = (observation: Observation): void => {
    try {
      if (this.core.observe(observation, performance.now())) this.wake();
    } catch (error) {
      // The caller may take an error for one of its link or its watch, and carry on. A bug in the core must end the agent.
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
    this.running = true;
    this.wake();
  }

  stop(): void {
    this.running = false;
    this.alarm.clear();
  }

  /**
   * A step runs once the sockets have been read. That costs no time, takes in a burst of observations together, and
   * keeps an agent that was stalled from judging its peers silent while their reports wait to be read.
   */
  private readonly wake = (): void => {
    if (this.stepDue || !this.running) return;
    this.stepDue = true;
    setImmediate(this.step);
    // An immediate of its own lets a write to the store, which takes a few ticks, leave first.
    setImmediate(this.report);
  };

  private readonly step = (): void => {
    this.stepDue = false;
    if (!this.running) return;
    const { actions, wakeAtMs } = this.core.decide(performance.now(), Date.now());
    // Node's timers can fire up to a millisecond early, which would cost a step for nothing.
    this.alarm.set(wakeAtMs + 1);
    for (const action of actions) this.options.perform(action);
    this.unreported = actions;
  };

  private readonly report = (): void => {
    const actions = this.unreported;
    this.unreported = null;
    if (actions) this.options.afterStep(actions.filter(isDecision), this.status());
  };
}

function isDecision(action: Action): action is Decision {
  return 'reason' in action;
}
