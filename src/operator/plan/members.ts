/** The state of each member, as its pod and the record show it. */
import { SERVER_ANNOTATION } from '../../adapters/kubernetes/labels.ts';
import { entryOf, type GroupRecord } from '../../core/model/record.ts';
import type { ContainerStatus, LivePod, LiveStatefulSet } from '../cluster/objects.ts';

/** A member with no visible fault may be loading or syncing. It is reported once it has been unready for this long. */
const UNREADY_LIMIT_MS = 600_000;
/** How long after its last exit a container that runs again still counts as one that keeps exiting. */
const CRASH_LOOP_WINDOW_MS = 60_000;
/** How long a pod may wait for its volume, or outlast its grace period, before that is reported. */
const OVERDUE_MS = 60_000;

export interface OomKill {
  readonly container: string;
  readonly time: string;
}

export interface ObservedMember {
  readonly name: string;
  readonly number: number;
  readonly pod: LivePod | undefined;
  /** The member's pod has the StatefulSet's current template, or the member has no pod yet. */
  readonly isCurrent: boolean;
  readonly isLeaving: boolean;
  /** The pod is ready, and the record lists the member as the primary or a voter. */
  readonly inSync: boolean;
  readonly isRunning: boolean;
  readonly readyForMs: number;
  /** Counted anew after a restore, as no member can be ready while a backup loads. */
  readonly unreadyForMs: number;
  readonly server: string | undefined;
  readonly oomKill: OomKill | undefined;
  /**
   * Why the member is unlikely to become ready, or to stop, by itself. Completes a sentence that begins with its name.
   */
  readonly stuckReason: string | undefined;
}

export function membersOf(
  group: string,
  pods: readonly LivePod[],
  statefulSet: LiveStatefulSet | undefined,
  record: GroupRecord | null,
  nowMs: number,
): ObservedMember[] {
  const scale = statefulSet?.spec.replicas ?? 0;
  const numberOf = new RegExp(`^${group}-(\\d+)$`);
  const found = pods.flatMap(({ metadata }) => numberOf.exec(metadata.name)?.slice(1).map(Number) ?? []);
  const numbers = [...new Set([...Array(scale).keys(), ...found])].sort((a, b) => a - b);
  const sinceRestoreMs = nowMs - (record?.history.findLast(({ cause }) => cause === 'restore')?.atMs ?? 0);
  return numbers.map((number) => {
    const name = `${group}-${number}`;
    const pod = pods.find(({ metadata }) => metadata.name === name);
    const ready = pod?.status.conditions?.find(({ type }) => type === 'Ready');
    const isReady = ready?.status === 'True';
    const sinceMs = pod ? nowMs - Date.parse(ready?.lastTransitionTime ?? pod.metadata.creationTimestamp) : 0;
    const isLeaving = number >= scale || pod?.metadata.deletionTimestamp !== undefined;
    const counts =
      record?.state === 'serving' && (record.primary.name === name || entryOf(record, name)?.standing === 'voter');
    const unreadyForMs = isReady ? 0 : Math.min(sinceMs, sinceRestoreMs);
    return {
      name,
      number,
      pod,
      isCurrent: !pod || pod.metadata.labels?.['controller-revision-hash'] === statefulSet?.status.updateRevision,
      isLeaving,
      inSync: isReady && counts && !isLeaving,
      isRunning: pod?.status.containerStatuses?.every(({ state }) => state?.running) ?? false,
      readyForMs: isReady ? sinceMs : 0,
      unreadyForMs,
      server: pod?.metadata.annotations?.[SERVER_ANNOTATION],
      oomKill: pod && lastOomKillOf(pod),
      stuckReason:
        pod && (pod.metadata.deletionTimestamp || !isReady) ? stuckReasonOf(pod, unreadyForMs, nowMs) : undefined,
    };
  });
}

function stuckReasonOf(pod: LivePod, unreadyForMs: number, nowMs: number): string | undefined {
  const { name, deletionTimestamp } = pod.metadata;
  if (deletionTimestamp) {
    return nowMs > Date.parse(deletionTimestamp) + OVERDUE_MS ? lostNodeReasonOf(pod) : undefined;
  }
  const slow = `has not been ready for ${UNREADY_LIMIT_MS / 60_000} minutes. See \`kubectl describe pod ${name}\` and its log.`;
  return startFailureOf(pod, nowMs) ?? (unreadyForMs > UNREADY_LIMIT_MS ? slow : undefined);
}

function lostNodeReasonOf({ spec: { nodeName = 'NODE' } }: LivePod): string {
  const cure = `kubectl taint node ${nodeName} node.kubernetes.io/out-of-service=nodeshutdown:NoExecute`;
  return `does not go away. Its node may be lost. Make sure that the node is off, and then run \`${cure}\`. See docs/runbook.md#a-node-is-lost.`;
}

function lastOomKillOf({
  status: { initContainerStatuses = [], containerStatuses = [] },
}: LivePod): OomKill | undefined {
  const kills = [...initContainerStatuses, ...containerStatuses].flatMap((container) => oomKillOf(container) ?? []);
  return kills.sort((a, b) => Date.parse(a.time) - Date.parse(b.time)).at(-1);
}

/** Kubernetes keeps only a container's last exit. */
function oomKillOf({ name, state, lastState }: ContainerStatus): OomKill | undefined {
  const { reason, finishedAt } = state?.terminated ?? lastState?.terminated ?? {};
  return reason === 'OOMKilled' && finishedAt ? { container: name, time: finishedAt } : undefined;
}

/** Completes a sentence that begins with the member's name. */
export function describeOomKill({ container }: OomKill): string {
  const remedy = 'Raise its memory limit, or lower maxmemory: a sync or a snapshot needs room beside the data.';
  return `ran out of memory, and its container ${container} was killed (OOMKilled). ${remedy}`;
}

/** What keeps a pod from running. Completes a sentence that begins with the pod's name. */
export function startFailureOf({ metadata, status }: LivePod, nowMs: number): string | undefined {
  const { conditions = [], initContainerStatuses = [], containerStatuses = [] } = status;
  const unscheduled = conditions.find(({ type, reason }) => type === 'PodScheduled' && reason === 'Unschedulable');
  // A new pod is unschedulable until its volume is bound.
  const awaitsVolume = /unbound|persistentvolumeclaim/i.test(unscheduled?.message ?? '');
  if (unscheduled && (!awaitsVolume || nowMs > Date.parse(metadata.creationTimestamp) + OVERDUE_MS)) {
    return `cannot be scheduled: ${unscheduled.message}`;
  }
  for (const container of [...initContainerStatuses, ...containerStatuses]) {
    const reason = container.state?.waiting?.reason ?? '';
    if (/Image/.test(reason)) return `cannot get the image of its container ${container.name}.`;
    if (/Error$/.test(reason))
      return `cannot start its container ${container.name}: ${container.state?.waiting?.message}`;
    if (!keepsExiting(container, nowMs)) continue;
    const oomKill = oomKillOf(container);
    if (oomKill) return `keeps exiting. It ${describeOomKill(oomKill)}`;
    return `keeps exiting. See \`kubectl logs ${metadata.name} -c ${container.name}\`.`;
  }
  return undefined;
}

function keepsExiting({ state = {}, lastState, restartCount }: ContainerStatus, nowMs: number): boolean {
  if (state.terminated) return state.terminated.exitCode !== 0 && restartCount > 0;
  if (state.waiting) return state.waiting.reason === 'CrashLoopBackOff';
  return restartCount > 1 && nowMs < Date.parse(lastState?.terminated?.finishedAt ?? '') + CRASH_LOOP_WINDOW_MS;
}
