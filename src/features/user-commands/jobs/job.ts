/** What tasks, sensors, watches and coprocesses have in common. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { Logger } from '../../../base/log.ts';
import type { Role } from '../../../core/model/status.ts';
import { runCommand, type CommandOptions, type CommandResult } from '../hooks/run-command.ts';
import { countHookRun, expectHookRuns } from '../../metrics/calls.ts';
import type { CommandLine } from '../../../config/commands.ts';
import type { Settings } from '../../../config/schema.ts';
import { maskSecrets } from '../../../config/credentials/mask-secrets.ts';
import type { Environment } from '../../../config/setting.ts';
import { turnToLaunch } from './pace.ts';

/** What jobs may know of the agent. Each is asked afresh, since all may change. */
export interface JobHost {
  readonly log: Logger;
  settings(): Settings;
  /** The environment that a hook would get now. */
  variables(): Environment;
  /** Null while the member cannot be sure of it. */
  role(): Role | null;
}

export type JobKind = 'task' | 'sensor' | 'watch' | 'coprocess';

/** One job from its start until it is stopped, or replaced by a reload. */
export class Job {
  private lastFailure: string | null = null;

  constructor(
    readonly kind: JobKind,
    readonly name: string,
    readonly host: JobHost,
    readonly signal: AbortSignal,
  ) {
    expectHookRuns(`${kind}:${name}`);
  }

  say(level: 'info' | 'warn' | 'error', sentence: string): void {
    this.host.log[level]({ [this.kind]: this.name }, `The ${this.kind} ${this.name} ${sentence}.`);
  }

  readonly print = (line: string): void => {
    this.host.log.info({ [this.kind]: this.name }, maskSecrets(line, this.host.settings()));
  };

  count(outcome: CommandResult['outcome']): void {
    countHookRun(`${this.kind}:${this.name}`, { outcome });
  }

  /** `isDue` is asked once more when the job's turn has come, which may be seconds later. */
  async run(
    command: CommandLine,
    options: Pick<CommandOptions, 'timeoutMs'> & Partial<CommandOptions>,
    isDue = (): boolean => true,
  ): Promise<CommandResult> {
    await turnToLaunch();
    if (!isDue()) return { outcome: 'aborted', summary: 'was cancelled', durationMs: 0 };
    const env = { ...this.host.variables(), ...options.env };
    return runCommand(command, { signal: this.signal, onLine: this.print, ...options, env });
  }

  /** Counts a run. A failure that repeats is logged once, and so is its end. */
  report({ outcome, summary }: Pick<CommandResult, 'outcome' | 'summary'>): void {
    if (outcome === 'aborted') return;
    this.count(outcome);
    const failure = outcome === 'ok' ? null : summary;
    if (failure === this.lastFailure) return;
    this.lastFailure = failure;
    this.say(failure === null ? 'info' : 'warn', failure ?? 'works again');
  }

  /** False if the job was stopped meanwhile. */
  pause(durationMs: number): Promise<boolean> {
    return sleep(Math.max(0, durationMs), true, { signal: this.signal }).catch(() => false);
  }
}
