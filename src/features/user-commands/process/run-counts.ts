/** The metric `hook_runs_total`. Its `hook` label holds a hook's name, or a job's kind and name, as in `task:trim`. */
import { publish, Tally } from '../../../base/metrics.ts';
import type { CommandResult } from './run-command.ts';

const runs = new Tally();

export function publishRunCounts(): void {
  publish({ name: 'hook_runs_total', help: 'Runs of hooks, by how they ended.', type: 'counter', read: runs.read });
}

/** Starts a command's series at 0, so that an alert sees its first failure as an increase. */
export function expectRuns(hook: string): void {
  for (const outcome of ['ok', 'failed', 'timeout']) runs.add({ hook, outcome }, 0);
}

export function countRun(hook: string, outcome: CommandResult['outcome']): void {
  runs.add({ hook, outcome });
}
