/** Decides what to write, from a snapshot of a group. Planning does no I/O and keeps no state. */
import * as z from 'zod';
import { GROUP_LABEL } from '../../adapters/kubernetes/labels.ts';
import { describeError, UserError } from '../../base/errors.ts';
import type { ObjectWrite } from '../cluster/writes.ts';
import { redisImageOf, specSchema } from '../resource/spec.ts';
import type { RedisGroupStatus } from '../resource/status.ts';
import { stalled, writeWithEvent, waiting, type GroupDecision } from './decision.ts';
import { checkImage } from './image-check.ts';
import { nextSetting } from './live-settings.ts';
import { ObservedGroup, type GroupSnapshot } from './observed-group.ts';
import { applyObjects, nameTakenBy, scaleTo } from './owned.ts';
import { generatePassword } from './password.ts';
import { waitForProxy } from './proxy.ts';
import { addOrphanFinalizer, followDeletionPolicy } from './retention.ts';
import { nextRolloutStep } from './rollout.ts';
import { specErrorOf } from './spec-check.ts';
import { observedStatusOf } from './status.ts';
import { growVolumes } from './volumes.ts';

export interface GroupPlan extends GroupDecision {
  /** The fields of the status that this pass has worked out. The others keep their values. */
  readonly statusFields: RedisGroupStatus;
  readonly isAvailable: boolean;
}

/** `defaultImage` is the agent's image for a new group that names none. */
export function planFor(snapshot: GroupSnapshot, defaultImage: string, nowMs: number): GroupPlan {
  const { metadata, spec: given, status } = snapshot.resource;
  const { name, namespace } = metadata;
  const unreadable = (decision: GroupDecision): GroupPlan => ({ ...decision, statusFields: {}, isAvailable: false });
  const parsed = specSchema.safeParse(given ?? {});
  if (!parsed.success) return unreadable(stalled('InvalidSpec', z.prettifyError(parsed.error)));
  const group = {
    name,
    namespace,
    spec: { ...parsed.data, image: parsed.data.image ?? status?.image ?? defaultImage },
  };

  try {
    const observed = new ObservedGroup(snapshot, group, nowMs);
    const statusFields = { ...observedStatusOf(observed), selector: `${GROUP_LABEL}=${name}` };
    const blocked = blockingDecision(observed, statusFields.dataVersion);
    const { readiness, writes } = blocked ?? applySpec(observed);
    return {
      readiness,
      writes: [...retentionWrites(observed), ...writes],
      statusFields: blocked
        ? statusFields
        : { ...statusFields, image: group.spec.image, redisImage: redisImageOf(group) },
      isAvailable: observed.primary?.inSync ?? false,
    };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const objects = snapshot.objects.filter(({ kind }) => kind !== 'Lease');
    const writes = retentionWrites(new ObservedGroup({ ...snapshot, objects }, group, nowMs));
    return unreadable({ ...stalled('RecordUnreadable', describeError(error)), writes });
  }
}

/** The finalizer and the deletion policy protect the data, so they are written even while the spec is blocked. */
function retentionWrites(observed: ObservedGroup): ObjectWrite[] {
  return [...addOrphanFinalizer(observed), ...followDeletionPolicy(observed)];
}

/** Null unless something keeps the whole spec from being applied for now. */
function blockingDecision(observed: ObservedGroup, dataVersion: string | undefined): GroupDecision | null {
  const { group, record, statefulSet } = observed;
  // With somebody else's StatefulSet, the record of this name is theirs too, and must not be changed.
  if (statefulSet && !observed.isOurs(statefulSet)) return nameTakenBy(statefulSet);
  // The operator ends only a pause that it made. One from the command line is left to the person who made it.
  const pausedBySpec = record !== null && Reflect.get(record, 'pausedBySpec') === true;
  if (group.spec.paused) {
    const message = 'No failover happens, and the operator changes nothing, while spec.paused is true.';
    if (!record || record.paused) return waiting('Paused', message);
    return writeWithEvent('Paused', message, observed.patchRecord({ paused: true, pausedBySpec: true }));
  }
  if (pausedBySpec)
    return writeWithEvent(
      'Resumed',
      'Failover is on again.',
      observed.patchRecord({ paused: false, pausedBySpec: undefined }),
    );

  const specError = specErrorOf(observed);
  return specError
    ? stalled('InvalidSpec', `${specError} Nothing has been changed.`)
    : checkImage(observed, dataVersion);
}

function applySpec(observed: ObservedGroup): GroupDecision {
  const applying = applyObjects(observed);
  if (applying?.readiness.state === 'stalled') return applying;
  const { readiness, writes } = applying ?? manageMembers(observed);
  // Volumes are grown last, since a storage class may refuse that, and the refusal must hold up no other write.
  return { readiness, writes: [...generatePassword(observed), ...writes, ...growVolumes(observed)] };
}

function manageMembers(observed: ObservedGroup): GroupDecision {
  const { record, group, primary } = observed;
  if (record?.paused) return waiting('Paused', 'Someone ran `redis-autopilot pause`. The operator waits for `resume`.');
  const rollout = nextRolloutStep(observed, (replicas) => scaleTo(observed, replicas));
  if (rollout && rollout.writes.length > 0) return rollout;
  // A setting does not wait for a rollout, since a member may need that setting in order to start.
  const setting = nextSetting(observed);
  if (rollout) return { readiness: rollout.readiness, writes: setting?.writes ?? [] };
  const unfinished = setting ?? waitForProxy(observed);
  if (unfinished) return unfinished;

  const { replicas } = group.spec;
  const [reason, message] =
    replicas === 0
      ? ['ScaledToZero', 'The group has no members.']
      : [
          record?.standby ? 'Standby' : 'Ready',
          `${primary?.name} is the primary, and ${replicas} of ${replicas} members are in sync.`,
        ];
  return { readiness: { state: 'ready', reason, message }, writes: [] };
}
