import { setTimeout as sleep } from 'node:timers/promises';
import { describeError, UserError } from '../../../base/errors.ts';
import { formatDuration } from '../../../config/kinds.ts';
import type { GroupUnderTest, GroupAtRest, FaultDescription, RoundKeys, InjectedFault } from '../group-under-test.ts';
import type { FaultKind } from '../options.ts';
import { seededRandom } from '../seeded-random.ts';
import type { GroupApi } from './group-api.ts';
import type { ChaosKeys } from './keys.ts';
import type { DeployedMember } from './member.ts';
import type { StoredPod } from './objects.ts';
import { notAtRestReasonOf } from './preconditions.ts';

const POLL_MS = 500;

/**
 * `kill` leaves one second of grace. With none, Kubernetes would start the next pod of that name while the old one
 * still runs.
 */
const FAULTS: readonly (FaultDescription & { readonly graceSeconds?: number })[] = [
  { kind: 'kill', what: 'delete the pod % with 1 s of grace', graceSeconds: 1 },
  { kind: 'restart', what: 'delete the pod %', planned: true },
];

export interface DeployedGroupOptions {
  readonly seed: number;
  readonly faults: readonly FaultKind[];
  readonly timeoutMs: number;
  readonly signal: AbortSignal;
}

interface PodsAtRest extends GroupAtRest {
  readonly pods: readonly StoredPod[];
}

/** A user's group on Kubernetes. Its pods are deleted one at a time, and only while the group is at rest. */
export class DeployedGroup implements GroupUnderTest {
  readonly healWait: Pick<DeployedGroupOptions, 'timeoutMs' | 'signal'>;

  constructor(
    private readonly api: GroupApi,
    readonly members: readonly DeployedMember[],
    private readonly keys: ChaosKeys,
    private readonly options: DeployedGroupOptions,
  ) {
    this.healWait = { timeoutMs: options.timeoutMs, signal: options.signal };
  }

  async prepare(round: number): Promise<RoundKeys> {
    return this.keys.begin(round, (await this.requireAtRest()).primary);
  }

  async injectFaults(round: number): Promise<InjectedFault[]> {
    const { primary, replicas, pods } = await this.requireAtRest();
    const { below, pickMember } = seededRandom(this.options.seed, round);
    const faults = FAULTS.filter(({ kind }) => this.options.faults.includes(kind));
    const fault = faults[below(faults.length)];
    const { name } = [primary, ...replicas][pickMember(pods.length)] ?? primary;
    const pod = pods.find(({ metadata }) => metadata.name === name);
    if (!fault || !pod) return [];

    this.options.signal.throwIfAborted();
    const fromMs = performance.now();
    await this.api.deletePod(pod, fault.graceSeconds);
    return [{ fault, member: name, fromMs, toMs: performance.now() }];
  }

  /** Failed calls to the API server are retried for the same time, but never count as a broken promise. */
  async waitUntilAtRest(): Promise<PodsAtRest> {
    const { timeoutMs, signal } = this.healWait;
    const deadlineMs = performance.now() + timeoutMs;
    for (; ; await sleep(POLL_MS, undefined, { signal })) {
      const isLate = performance.now() > deadlineMs;
      try {
        const outcome = await this.poll();
        if (typeof outcome !== 'string') return outcome;
        if (isLate)
          throw new NotAtRestError(`The group was not at rest within ${formatDuration(timeoutMs)}. ${outcome}`);
      } catch (error) {
        if (isLate || error instanceof ResizedError) throw error;
      }
    }
  }

  /**
   * Waits before a fault. A group that is not at rest then has broken no promise, since chaos did not cause that, so
   * the run ends with a `UserError`.
   */
  requireAtRest(): Promise<PodsAtRest> {
    return this.waitUntilAtRest().catch((error: unknown) => {
      if (!(error instanceof NotAtRestError)) throw error;
      throw new UserError(
        `The monkey has stopped short of a fault. ${describeError(error)}`,
        'See: redis-autopilot status',
      );
    });
  }

  /** The group at rest, or why it is not. */
  private async poll(): Promise<PodsAtRest | string> {
    const objects = await this.api.readObjects();
    const { record, pods } = objects;
    const reason = notAtRestReasonOf(objects);
    if (reason !== null || record.state !== 'serving') return reason ?? '';
    const names = pods.map(({ metadata }) => metadata.name).join(', ');
    const primary = this.members.find(({ name }) => name === record.primary.name);
    if (!primary || names !== this.members.map(({ name }) => name).join(', ')) {
      throw new ResizedError(
        `The group's pods are now ${names}, which is not what was confirmed.`,
        'Run the command again.',
      );
    }
    // A pod's readiness lags by a probe or more, so the agents are asked too.
    const statuses = await Promise.all(this.members.map((member) => member.status()));
    for (const [at, member] of this.members.entries()) {
      const status = statuses[at];
      if (!status)
        return `The agent of ${member.name} does not answer. ${member.agentPortFailure?.message ?? ''}`.trim();
      const agrees = status.epoch === record.epoch && status.primary?.name === primary.name;
      if (!status.ready || !agrees || (member === primary && !status.writable))
        return `${member.name}: ${status.reason}`;
    }
    return { primary, replicas: this.members.filter((member) => member !== primary), record, pods };
  }
}

class ResizedError extends UserError {}
class NotAtRestError extends Error {}
