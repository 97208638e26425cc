import { createInterface } from 'node:readline';
import { UserError } from '../../../base/errors.ts';
import { printable, table } from '../../../base/table.ts';
import { formatDuration } from '../../../config/kinds.ts';
import type { ChaosFlags } from '../options.ts';
import type { DeployedTarget } from '../report.ts';

type Input = NodeJS.ReadableStream & { readonly isTTY?: boolean };

export interface DeletionPlan extends DeployedTarget {
  readonly pods: readonly string[];
  /** Whether the faults include `kill`, which leaves a pod too little time for a clean stop. */
  readonly kills: boolean;
  readonly keys: string;
}

/** Shows which pods are about to be deleted, and throws unless `--yes` or a person at a terminal agrees. */
export async function obtainConsent(
  plan: DeletionPlan,
  { yes, rounds, duration }: ChaosFlags,
  input: Input = process.stdin,
): Promise<void> {
  const { server, context, namespace, group, pods, intervalMs, kills, keys } = plan;
  const extent = rounds ? `${rounds} in all` : `for ${formatDuration(duration)}`;
  const facts = [
    ['Cluster', context === null ? server : `${context} (${server})`],
    ['Namespace', namespace],
    ['Pods', pods.join(', ')],
    ['Deletions', `one at a time, at least ${formatDuration(intervalMs)} apart, ${extent}`],
    ['Keys', `${keys}, removed afterwards`],
  ];
  const harm = kills ? ', and may lose writes that WAIT has not confirmed' : '';
  console.error(`The monkey is about to DELETE PODS of the group ${group}.\n\n${table([], facts)}\n`);
  console.error(`The group's clients will see short outages${harm}.`);
  if (yes) return;
  if (!input.isTTY) {
    throw new UserError('Nothing was done, since nobody has confirmed that.', 'Run this on a terminal, or add --yes.');
  }
  const answer = await ask(input, "To go on, type the group's name: ");
  if (answer !== group) {
    throw new UserError(`Nothing was done, since the answer was "${printable(answer)}".`, `To confirm, type ${group}.`);
  }
}

async function ask(input: Input, question: string): Promise<string> {
  process.stderr.write(question);
  const lines = createInterface({ input, terminal: false });
  const { value = '' } = (await lines[Symbol.asyncIterator]().next()) as { value?: string };
  lines.close();
  return value.trim();
}
