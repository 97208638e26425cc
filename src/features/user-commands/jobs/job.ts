/** What tasks, sensors, watches and coprocesses have in common. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '../../../base/log.ts';
import type { ReportedRole } from '../../../core/model/status.ts';
import { runCommand, type CommandOptions, type CommandResult } from '../process/run-command.ts';
import { countRun, expectRuns } from '../process/run-counts.ts';
import type { CommandLine } from '../../../config/commands.ts';
import type { Settings } from '../../../config/schema.ts';
import { maskSecrets } from '../../../config/credentials/mask-secrets.ts';
import type { Environment } from '../../../config/setting.ts';
import { turnToLaunch } from './launch-queue.ts';

/** What jobs may use of the agent. A job calls these methods each time, since their answers change. */
export interface JobEnvironment {
  readonly log: Logger;
  settings(): Settings;
  /** The environment that a hook would get now. */
  variables(): Environment;
  /** Null while the member cannot be sure of its role. */
  role(): ReportedRole | null;
}

export type JobKind = 'task' | 'sensor' | 'watch' | 'coprocess';

/** One job from its start until it is stopped, or replaced by a reload. */
export class Job {
  private lastFailure: string | null = null;

  constructor(
    readonly kind: JobKind,
    readonly name: string,
    readonly environment: JobEnvironment,
    readonly signal: AbortSignal,
  ) {
    expectRuns(`${kind}:${name}`);
  }

  log(level: 'info' | 'warn' | 'error', sentence: string): void {
    this.environment.log[level]({ [this.kind]: this.name }, `The ${this.kind} ${this.name} ${sentence}.`);
  }

  readonly print = (line: string): void => {
    this.environment.log.info({ [this.kind]: this.name }, maskSecrets(line, this.environment.settings()));
  };

  count(outcome: CommandResult['outcome']): void {
    countRun(`${this.kind}:${this.name}`, outcome);
  }

  /** Runs a command when its turn in the launch queue comes. That may be seconds later, so `isDue` is checked then. */
  async run(
    command: CommandLine,
    options: Pick<CommandOptions, 'timeoutMs'> & Partial<CommandOptions>,
    isDue = (): boolean => true,
  ): Promise<CommandResult> {
    await turnToLaunch();
    if (!isDue()) return { outcome: 'aborted', summary: 'was cancelled', durationMs: 0 };
    const env = { ...this.environment.variables(), ...options.env };
    return runCommand(command, { signal: this.signal, onLine: this.print, ...options, env });
  }

  /** Counts a run. A failure that repeats is logged once, and so is the recovery. */
  report({ outcome, summary }: Pick<CommandResult, 'outcome' | 'summary'>): void {
    if (outcome === 'aborted') return;
    this.count(outcome);
    const failure = outcome === 'ok' ? null : summary;
    if (failure === this.lastFailure) return;
    this.lastFailure = failure;
    this.log(failure === null ? 'info' : 'warn', failure ?? 'works again');
  }

  /** Sleeps, and gives false if the job was stopped meanwhile. */
  pause(durationMs: number): Promise<boolean> {
    return sleep(Math.max(0, durationMs), true, { signal: this.signal }).catch(() => false);
  }
}
