/** Checks whether a deployed group can be expected to survive the loss of a pod. */
import { GROUP_LABEL } from '../../../adapters/kubernetes/labels.ts';
import { UserError } from '../../../base/errors.ts';
import { entryOf } from '../../../core/model/record.ts';
import type { GroupObjects } from './group-api.ts';
import { statefulSetNameOf, type StoredPod } from './objects.ts';

/** Throws if the group is unsuitable for a reason that waiting would not mend. */
export function checkSuitable(group: string, { record, pods }: GroupObjects): void {
  if (pods.length === 0) {
    throw new UserError(
      `No member of ${group} is a pod with the label ${GROUP_LABEL}=${group}.`,
      "Start the group, or give the members' pods that label.",
    );
  }
  const loose = pods.find((pod) => !statefulSetNameOf(pod));
  if (loose) {
    throw new UserError(
      `The pod ${loose.metadata.name} belongs to no StatefulSet, so nothing would bring it back under its name.`,
      'Run the members in a StatefulSet.',
    );
  }
  if (pods.length === 1) {
    throw new UserError(`${group} has one pod, so nobody could take over from it.`, 'Scale it to two or more first.');
  }
  if (record.paused) {
    throw new UserError(`${group} is paused, so it would not fail over.`, 'End that first: redis-autopilot resume');
  }
  if (record.standby) {
    throw new UserError(`${group} is a standby, so it takes no writes that could be checked.`, 'Promote it first.');
  }
}

/**
 * Why the group is not at rest, or null. A change by anyone else counts too, so that no fault is injected during it.
 */
export function notAtRestReasonOf({ record, pods, statefulSets }: GroupObjects): string | null {
  if (record.state !== 'serving') return 'It is electing a primary.';
  if (record.paused) return 'It is paused.';
  if (record.request) return `A ${record.request.kind} is under way.`;
  for (const pod of pods) {
    const { name, deletionTimestamp } = pod.metadata;
    if (deletionTimestamp) return `The pod ${name} is being deleted.`;
    if (!isReady(pod)) return `The pod ${name} is not ready.`;
    if (name !== record.primary.name && entryOf(record, name)?.standing !== 'voter') return `${name} is not a voter.`;
    if (!statefulSets.some(({ metadata }) => metadata.name === statefulSetNameOf(pod))) {
      return `The pod ${name} has no StatefulSet.`;
    }
  }
  for (const { metadata, spec, status } of statefulSets) {
    const own = pods.filter((pod) => statefulSetNameOf(pod) === metadata.name);
    if (own.length !== spec.replicas)
      return `The StatefulSet ${metadata.name} has ${own.length} of ${spec.replicas} pods.`;
    const isStale = (pod: StoredPod): boolean =>
      pod.metadata.labels?.['controller-revision-hash'] !== status.updateRevision;
    if (status.observedGeneration !== metadata.generation || own.some(isStale)) {
      return `The StatefulSet ${metadata.name} has not finished a rollout.`;
    }
  }
  const absent = [record.primary, ...record.roster].find(({ name }) => !pods.some((pod) => pod.metadata.name === name));
  return absent ? `The member ${absent.name} has no pod.` : null;
}

function isReady({ status }: StoredPod): boolean {
  return (status.conditions ?? []).some((condition) => condition.type === 'Ready' && condition.status === 'True');
}
