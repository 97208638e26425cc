/** Brings the rendered objects in line with the spec. */
import { driftOf } from '../cluster/drift.ts';
import { OWNED_KINDS, ownerReferenceTo, type LiveObject, type ObjectManifest } from '../cluster/objects.ts';
import { apply, remove, type GroupEvent, type ObjectWrite } from '../cluster/writes.ts';
import { withMetadata } from '../render/metadata.ts';
import { statefulSetOf, supportingObjectsOf } from '../render/objects.ts';
import { PROXY_SUFFIX, proxyObjectsOf } from '../render/proxy.ts';
import { accountOf } from '../render/rbac.ts';
import { stalled, waiting, type GroupDecision } from './decision.ts';
import type { ObservedGroup } from './observed-group.ts';
import { bytesOf } from './volumes.ts';

function ownedBy({ snapshot }: ObservedGroup, manifest: ObjectManifest): ObjectManifest {
  return withMetadata(manifest, { ownerReferences: [{ ...ownerReferenceTo(snapshot.resource), controller: true }] });
}

function statefulSetWith(observed: ObservedGroup, replicas: number): ObjectManifest {
  const { group, statefulSet } = observed;
  const storage = statefulSet?.spec.volumeClaimTemplates?.[0]?.spec.resources.requests.storage;
  // A claim template cannot change, so its stored size is applied again if the spec has another. While the two are
  // equal the spec's spelling is kept, since the API server rewrites 0.5Gi as 512Mi.
  const { size } = group.spec.persistence;
  return ownedBy(
    observed,
    statefulSetOf(group, replicas, storage && bytesOf(storage) !== bytesOf(size) ? storage : size),
  );
}

export function scaleTo(observed: ObservedGroup, replicas: number): ObjectWrite {
  return apply(statefulSetWith(observed, replicas), observed.statefulSet);
}

/** Null if the ServiceAccount exists. Kubernetes admits no pod without its account. */
export function provideAccount(observed: ObservedGroup): GroupDecision | null {
  const { group } = observed;
  if (observed.find('ServiceAccount', group.name)) return null;
  return waiting('Applying', 'Making the ServiceAccount.', apply(ownedBy(observed, accountOf(group)), undefined));
}

export function nameTakenBy({ kind, metadata }: LiveObject): GroupDecision {
  const remedy = 'Delete it, or give the group another name.';
  return stalled('NameTaken', `Something else made the ${kind} ${metadata.name}. ${remedy}`);
}

/**
 * Null if every object matches the spec. The number of members is never lowered here: rollout.ts does that, one at a
 * time.
 */
export function applyObjects(observed: ObservedGroup): GroupDecision | null {
  const { group, statefulSet } = observed;
  const wanted = [
    ...supportingObjectsOf(group).map((manifest) => ownedBy(observed, manifest)),
    statefulSetWith(observed, Math.max(group.spec.replicas, statefulSet?.spec.replicas ?? 0)),
    // These come last, so that a refusal of one holds up none of the members' objects.
    ...proxyObjectsOf(group).map((manifest) => ownedBy(observed, manifest)),
  ];

  const writes: ObjectWrite[] = [];
  const unwanted = new Set(OWNED_KINDS.flatMap((kind) => observed.all(kind)));
  for (const manifest of wanted) {
    const { kind, metadata } = manifest;
    const live = observed.find(kind, metadata.name);
    if (live && !observed.isOurs(live)) return nameTakenBy(live);
    if (live?.metadata.deletionTimestamp)
      return waiting('Applying', `Waiting for the old ${kind} ${metadata.name} to go.`);
    if (live) unwanted.delete(live);
    const state = driftOf(manifest, live);
    if (state !== 'current') writes.push(apply(manifest, live, eventOf(observed, manifest, state)));
  }
  const surplus = [...unwanted].filter((live) => isOptional(live, group.name) && observed.isOurs(live));
  writes.push(...surplus.map((live) => remove(live)));
  return writes.length > 0 ? waiting('Applying', 'Applying the spec.', ...writes) : null;
}

/** Whether a spec can turn this object off. Any other with the group's labels is a user's copy, and is left alone. */
function isOptional({ kind, metadata: { name } }: LiveObject, group: string): boolean {
  const isGuard = kind === 'PodDisruptionBudget' || kind === 'NetworkPolicy';
  if (name === group + PROXY_SUFFIX) return isGuard || kind === 'Service' || kind === 'Deployment';
  return isGuard && name === group;
}

function eventOf(
  { snapshot, statefulSet, group }: ObservedGroup,
  { kind, metadata }: ObjectManifest,
  state: string,
): GroupEvent | undefined {
  const { status, metadata: own } = snapshot.resource;
  const wasWhole = status?.observedGeneration === own.generation && status?.readyReplicas;
  if (state === 'drifted' || (state === 'missing' && wasWhole)) {
    return { reason: 'Repaired', message: `Put the ${kind} ${metadata.name} back as the spec has it.` };
  }
  if (kind !== 'StatefulSet') return undefined;
  const { replicas } = group.spec;
  if (!statefulSet) return { reason: 'Creating', message: `Creating ${replicas} members.` };
  return replicas > statefulSet.spec.replicas
    ? { reason: 'ScalingUp', message: `Scaling up to ${replicas}.` }
    : undefined;
}
