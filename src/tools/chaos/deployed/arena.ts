import { setTimeout as sleep } from 'node:timers/promises';
import { describeError, UserError } from '../../../base/errors.ts';
import { formatDuration } from '../../../config/kinds.ts';
import type { Arena, AtRest, FaultTraits, RoundKeys, Struck } from '../arena.ts';
import { diceOf } from '../dice.ts';
import type { FaultKind } from '../options.ts';
import type { GroupApi } from './group-api.ts';
import { unrestOf } from './fitness.ts';
import type { Keys } from './keys.ts';
import type { PodMember } from './member.ts';
import type { StoredPod } from './objects.ts';

const POLL_MS = 500;

/** With no grace at all, Kubernetes would start the next pod of that name while the old one still runs. */
const FAULTS: readonly (FaultTraits & { readonly graceSeconds?: number })[] = [
  { kind: 'kill', what: 'delete the pod % with 1 s of grace', graceSeconds: 1 },
  { kind: 'restart', what: 'delete the pod %', planned: true },
];

export interface Terms {
  readonly seed: number;
  readonly faults: readonly FaultKind[];
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

interface Rest extends AtRest {
  readonly pods: readonly StoredPod[];
}

/** Somebody's real group. It loses one pod at a time, and only while it is at rest. */
export class DeployedArena implements Arena {
  readonly patience: Pick<Terms, 'timeoutMs' | 'signal'>;

  constructor(
    private readonly api: GroupApi,
    readonly members: readonly PodMember[],
    private readonly keys: Keys,
    private readonly terms: Terms,
  ) {
    this.patience = { timeoutMs: terms.timeoutMs, signal: terms.signal };
  }

  async prepare(round: number): Promise<RoundKeys> {
    return this.keys.begin(round, (await this.calm()).primary);
  }

  async strike(round: number): Promise<Struck[]> {
    const { primary, replicas, pods } = await this.calm();
    const { below, placeAmong } = diceOf(this.terms.seed, round);
    const faults = FAULTS.filter(({ kind }) => this.terms.faults.includes(kind));
    const fault = faults[below(faults.length)];
    const { name } = [primary, ...replicas][placeAmong(pods.length)] ?? primary;
    const pod = pods.find(({ metadata }) => metadata.name === name);
    if (!fault || !pod) return [];

    this.terms.signal.throwIfAborted();
    const fromMs = performance.now();
    await this.api.deletePod(pod, fault.graceSeconds);
    return [{ fault, member: name, fromMs, toMs: performance.now() }];
  }

  /** Trouble with the API is waited out too, but is never blamed on the group. */
  async settle(): Promise<Rest> {
    const { timeoutMs, signal } = this.patience;
    const deadlineMs = performance.now() + timeoutMs;
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const isLate = performance.now() > deadlineMs;
      try {
        const outcome = await this.look();
        if (typeof outcome !== 'string') return outcome;
        if (isLate) throw new Restless(`The group was not at rest within ${formatDuration(timeoutMs)}. ${outcome}`);
      } catch (error) {
        if (isLate || error instanceof Resized) throw error;
      }
    }
  }

  /** Unrest that the monkey has not caused breaks no promise, but no fault may come on top of it. */
  calm(): Promise<Rest> {
    return this.settle().catch((error: unknown) => {
      if (!(error instanceof Restless)) throw error;
      throw new UserError(
        `The monkey has stopped short of a fault. ${describeError(error)}`,
        'See: redis-autopilot status',
      );
    });
  }

  /** The group at rest, or why it is not. */
  private async look(): Promise<Rest | string> {
    const objects = await this.api.readObjects();
    const { record, pods } = objects;
    const unrest = unrestOf(objects);
    if (unrest !== null || record.state !== 'serving') return unrest ?? '';
    const names = pods.map(({ metadata }) => metadata.name).join(', ');
    const primary = this.members.find(({ name }) => name === record.primary.name);
    if (!primary || names !== this.members.map(({ name }) => name).join(', ')) {
      throw new Resized(
        `The group's pods are now ${names}, which is not what was confirmed.`,
        'Run the command again.',
      );
    }
    // A pod's readiness lags by a probe or more, so the agents are asked too.
    const statuses = await Promise.all(this.members.map((member) => member.status()));
    for (const [at, member] of this.members.entries()) {
      const status = statuses[at];
      if (!status) return `The agent of ${member.name} does not answer. ${member.silence?.message ?? ''}`.trim();
      const agrees = status.epoch === record.epoch && status.primary?.name === primary.name;
      if (!status.ready || !agrees || (member === primary && !status.writable))
        return `${member.name}: ${status.reason}`;
    }
    return { primary, replicas: this.members.filter((member) => member !== primary), record, pods };
  }
}

class Resized extends UserError {}
class Restless extends Error {}
