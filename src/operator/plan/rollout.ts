/**
 * The next step of a rollout, a scale-down or a move to the preferred primary. Each step is worked out afresh from the
 * pods and the record, so any copy of the operator can resume the work. The operator never fails over: without a
 * primary it waits for the agents.
 */
import type { LiveObject } from '../cluster/objects.ts';
import { remove, type ObjectWrite } from '../cluster/writes.ts';
import { stalled, writeWithEvent, waiting, type GroupDecision } from './decision.ts';
import type { ObservedMember } from './members.ts';
import type { ObservedGroup } from './observed-group.ts';

/** A member that is unready for this long counts as stuck. An election and the attachments after it take less. */
const STUCK_MS = 30_000;
/** The preferred member must be ready for this long, so that one which keeps failing is not made primary each time. */
const PREFERRED_READY_MS = 10_000;
/** The pause after a refused switchover, since each attempt may hold writes for a failure timeout. */
const SWITCHOVER_RETRY_MS = 30_000;
const REQUEST_PREFIX = 'operator-';

/** Null when every member is as it should be. `scaleTo` gives the write that resizes the StatefulSet. */
export function nextRolloutStep(
  observed: ObservedGroup,
  scaleTo: (replicas: number) => ObjectWrite,
): GroupDecision | null {
  const { statefulSet, record, members, primary, group } = observed;
  const size = group.spec.replicas;
  const scale = statefulSet?.spec.replicas ?? 0;
  if (scale > size && (size === 0 || !record?.primary))
    return writeWithEvent('ScalingDown', `Scaling down to ${size}.`, scaleTo(size));
  if (statefulSet?.status.observedGeneration !== statefulSet?.metadata.generation) {
    return waiting('WaitingForKubernetes', 'Waiting for Kubernetes to take up the StatefulSet.');
  }
  const leaver = members.find(({ isLeaving }) => isLeaving);
  if (leaver) return waitFor(observed, leaver, 'to stop');
  if (size === 0) return null;
  if (!primary?.isRunning) return withoutPrimary(observed);
  if (record?.request) return waiting('SwitchingOver', `Waiting for the agents to answer a ${record.request.kind}.`);
  return (
    scaleDown(observed, primary, scaleTo) ?? restartOutdated(observed, primary) ?? moveToPreferred(observed, primary)
  );
}

/**
 * Replaces a stuck pod that has an outdated template, since a pod from a faulty spec would never let the group form.
 */
function withoutPrimary(observed: ObservedGroup): GroupDecision {
  const { members, record, group } = observed;
  const loader = members.find(({ name }) => record?.request?.kind === 'restore' && name === record.request.to);
  if (loader?.isRunning)
    return waiting('Restoring', `Waiting for ${loader.name} to load the backup that was asked for.`);
  const keepsData = group.spec.persistence.enabled || !record?.primary;
  const stuck = members.findLast(
    (member) => !member.isCurrent && (isPending(member) || (keepsData && member.unreadyForMs > STUCK_MS)),
  );
  if (stuck) return replace(stuck, 'it is not ready, and the spec has changed');
  const failing = members.find(({ stuckReason: stuckReason }) => stuckReason);
  if (failing) return waitFor(observed, failing);
  const command = `kubectl exec ${group.name}-0 -- redis-autopilot status`;
  return waiting('NoPrimary', `Waiting for the agents to elect a primary. If that lasts, \`${command}\` says why.`);
}

/** A StatefulSet removes its highest-numbered pod, so a primary that is to be removed switches over first. */
function scaleDown(
  observed: ObservedGroup,
  primary: ObservedMember,
  scaleTo: (replicas: number) => ObjectWrite,
): GroupDecision | null {
  const { replicas: size, preferredPrimary } = observed.group.spec;
  const staying = observed.members.slice(0, size);
  const last = observed.members.slice(size).at(-1);
  if (!last) return null;
  const removal = writeWithEvent('ScalingDown', `Removing ${last.name}. Its volume stays.`, scaleTo(last.number));
  if (last !== primary && !last.inSync) return removal;
  if (!staying.every(({ inSync }) => inSync)) return null;
  if (primary.number < size) return removal;
  return switchOver(observed, preferredPrimary ?? staying[0]?.name, `${primary.name} is to be removed`);
}

function restartOutdated(observed: ObservedGroup, primary: ObservedMember): GroupDecision | null {
  const { members, group } = observed;
  const replicas = members.filter((member) => member !== primary);
  // No other pod gets the new template while a member that has it is not in sync.
  const awaited = members.find(({ isCurrent, inSync }) => isCurrent && !inSync);
  if (awaited) return waitFor(observed, awaited);

  const behind = replicas.filter(({ inSync }) => !inSync);
  const isStuck = (member: ObservedMember): boolean =>
    isPending(member) || member.stuckReason !== undefined || member.unreadyForMs > STUCK_MS;
  // Several replicas that are behind at once are usually attaching to a new primary, so only a stuck one is replaced.
  const first =
    behind.length > 1 ? behind.findLast(isStuck) : (behind[0] ?? replicas.findLast((each) => !each.isCurrent));
  if (first) return replace(first, 'the spec has changed');
  if (behind[0]) return waitFor(observed, behind[0]);

  if (primary.isCurrent) return null;
  if (replicas.length > 0)
    return switchOver(observed, group.spec.preferredPrimary, `${primary.name} is to be restarted`);
  if (group.spec.persistence.enabled) return replace(primary, 'the spec has changed');
  return stalled(
    'RolloutHalted',
    `${primary.name} has the only copy of the data, and no volume. Scale up, or delete its pod.`,
  );
}

function moveToPreferred(observed: ObservedGroup, primary: ObservedMember): GroupDecision | null {
  const preferred = observed.members.find(({ name }) => name === observed.group.spec.preferredPrimary);
  if (!preferred || preferred === primary) return null;
  if (preferred.readyForMs < PREFERRED_READY_MS) {
    return waiting('SwitchingOver', `Waiting for ${preferred.name}, the preferred primary, to stay ready.`);
  }
  return switchOver(observed, preferred.name, `${preferred.name} is the preferred primary`);
}

function isPending({ pod }: ObservedMember): boolean {
  return pod?.status.phase === 'Pending';
}

function replace({ name, pod }: ObservedMember, because: string): GroupDecision {
  // Only a member with a pod can be outdated.
  return writeWithEvent('RestartingMember', `Restarting ${name}: ${because}.`, remove(pod as LiveObject));
}

/**
 * Without a target other than the primary, the agents choose the best replica. The request's id holds the time at which
 * it was made.
 */
function switchOver(observed: ObservedGroup, wanted: string | undefined, because: string): GroupDecision {
  const { record, primary, nowMs } = observed;
  const last = record?.outcome;
  if (last?.ok === false && last.id.startsWith(REQUEST_PREFIX)) {
    const refused = `A switchover was refused, and is tried again: ${last.reason}.`;
    if (nowMs < Number(last.id.slice(REQUEST_PREFIX.length)) + SWITCHOVER_RETRY_MS)
      return stalled('SwitchoverRefused', refused);
  }
  const to = wanted === primary?.name ? null : (wanted ?? null);
  const request = { id: REQUEST_PREFIX + nowMs, kind: 'switchover', to };
  return writeWithEvent(
    'SwitchingOver',
    `Asking for a switchover${to ? ` to ${to}` : ''}: ${because}.`,
    observed.patchRecord({ request }),
  );
}

function waitFor(
  { members, group }: ObservedGroup,
  { name, pod, stuckReason: stuckReason }: ObservedMember,
  what = 'to be in sync',
): GroupDecision {
  const isRolling = members.some(({ isCurrent }) => !isCurrent);
  if (stuckReason) return stalled(isRolling ? 'RolloutHalted' : 'MemberDown', `${name} ${stuckReason}`);
  const noPod = `to get a pod. If that lasts, \`kubectl describe statefulset ${group.name}\` says why`;
  return waiting(isRolling ? 'RollingOut' : 'WaitingForMember', `Waiting for ${name} ${pod ? what : noPod}.`);
}
