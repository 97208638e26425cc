/** Decides what to write, from a snapshot of a group. Planning does no I/O and keeps no state. */
import * as z from 'zod';
import { GROUP_LABEL } from '../../adapters/kubernetes/labels.ts';
import { describeError, UserError } from '../../base/errors.ts';
import type { RoleChange } from '../../core/model/record.ts';
import type { ReleaseRevision } from '../cluster/helm-release.ts';
import type { ObjectKind, ObjectName } from '../cluster/objects.ts';
import type { ObjectWrite } from '../cluster/writes.ts';
import { redisImageOf, specSchema, type DesiredGroup } from '../resource/spec.ts';
import type { RedisGroupStatus } from '../resource/status.ts';
import { applySpec } from './apply-spec.ts';
import { stalled, UNCHANGED, writeWithEvent, waiting, type GroupDecision } from './decision.ts';
import { unpublishedPrimary } from './faults.ts';
import { checkImage } from './image-check.ts';
import { ObservedGroup, type GroupSnapshot } from './observed-group.ts';
import { addOrphanFinalizer, followDeletionPolicy } from './retention.ts';
import { removeInstanceLabel, secretsOf, type ConnectionSecretState } from './secrets.ts';
import { specErrorOf } from './spec-check.ts';
import { observedStatusOf } from './status.ts';
import { requestedReleaseOf } from './takeover/request.ts';
import { nothingToTakeOver, takeOver, takeoverReadsOf } from './takeover/takeover.ts';
import { wantedObjectsOf } from './wanted.ts';

export interface GroupDefaults {
  /** The agent's image for a new group that names none. */
  readonly image: string;
  readonly isOpenShift: boolean;
}

export interface GroupPlan extends GroupDecision {
  /** The fields of the status that this pass has worked out. The others keep their values. */
  readonly statusFields: RedisGroupStatus;
  /** The reason of the condition `Available`. */
  readonly availability: 'HasPrimary' | 'NoPrimary' | 'PrimaryUnpublished';
  readonly connection?: ConnectionSecretState | undefined;
  readonly history?: readonly RoleChange[] | undefined;
  /** The kinds that the spec asks for, and that the operator cannot handle. */
  readonly missingKinds?: readonly ObjectKind[];
  /** What to read, beside the objects that are to be written, before the plan is made again and carried out. */
  readonly reads: readonly ObjectName[];
  /** The release whose revisions are to be read as well. */
  readonly release?: ReleaseRevision | undefined;
}

/** A plan that knows of no member. */
const UNOBSERVED = { statusFields: {}, availability: 'NoPrimary', reads: [] } as const;

export function planFor(snapshot: GroupSnapshot, defaults: GroupDefaults, nowMs: number): GroupPlan {
  const { metadata, spec: given, status } = snapshot.resource;
  const parsed = specSchema.safeParse(given ?? {});
  if (!parsed.success) return { ...UNOBSERVED, ...stalled('InvalidSpec', z.prettifyError(parsed.error)) };
  const group = {
    name: metadata.name,
    namespace: metadata.namespace,
    spec: { ...parsed.data, image: parsed.data.image ?? status?.image ?? defaults.image },
    isOpenShift: defaults.isOpenShift,
  };

  try {
    const observed = new ObservedGroup(snapshot, group, nowMs);
    const decided = planOf(observed);
    const plan = { ...decided, writes: [...retentionWrites(observed), ...decided.writes], reads: readsOf(group) };
    // A release's StatefulSet is not in the cache.
    const release = observed.statefulSet ? undefined : requestedReleaseOf(snapshot.resource);
    if (!release) return plan;
    const { manifests, missingKinds } = wantedObjectsOf(observed);
    return { ...plan, reads: [...plan.reads, ...takeoverReadsOf(observed, manifests)], release, missingKinds };
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    const objects = snapshot.objects.filter(({ kind }) => kind !== 'Lease');
    const writes = retentionWrites(new ObservedGroup({ ...snapshot, objects }, group, nowMs));
    return { ...UNOBSERVED, ...stalled('RecordUnreadable', describeError(error)), writes, reads: readsOf(group) };
  }
}

function readsOf(group: DesiredGroup): ObjectName[] {
  return [{ kind: 'StatefulSet', name: group.name }, { kind: 'Lease', name: group.name }, ...secretsOf(group)];
}

function planOf(observed: ObservedGroup): GroupPlan {
  const { group, statefulSet, primary, record } = observed;
  const statusFields = { ...observedStatusOf(observed), selector: `${GROUP_LABEL}=${group.name}` };
  // With somebody else's StatefulSet, the members and the record of this name are theirs too.
  if (statefulSet && !observed.isOurs(statefulSet)) {
    return { ...UNOBSERVED, ...takeOver(observed, statefulSet, statusFields.dataVersion) };
  }
  const reach = unpublishedPrimary(observed) ? 'PrimaryUnpublished' : 'HasPrimary';
  const seen = {
    ...UNOBSERVED,
    availability: primary?.inSync ? reach : 'NoPrimary',
    history: record?.history,
  } as const;
  const blocked = nothingToTakeOver(observed) ?? blockingDecision(observed, statusFields.dataVersion);
  if (blocked) return { ...seen, ...blocked, statusFields };
  const images = { image: group.spec.image, redisImage: redisImageOf(group) };
  return { ...seen, ...applySpec(observed), statusFields: { ...statusFields, ...images } };
}

/** These protect the data, so they are written even while the spec is blocked. */
function retentionWrites(observed: ObservedGroup): ObjectWrite[] {
  return [...addOrphanFinalizer(observed), ...removeInstanceLabel(observed), ...followDeletionPolicy(observed)];
}

/** Null unless something keeps the whole spec from being applied for now. */
function blockingDecision(observed: ObservedGroup, dataVersion: string | undefined): GroupDecision | null {
  const { group, record } = observed;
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
  return specError ? stalled('InvalidSpec', `${specError} ${UNCHANGED}`) : checkImage(observed, dataVersion);
}
