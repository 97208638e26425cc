/** What outlives a RedisGroup unless its spec says otherwise: the volumes, the password and the record. */
import { isDeepStrictEqual } from 'node:util';
import type { V1OwnerReference } from '@kubernetes/client-node';
import { ownerReferenceTo, type LiveObject } from '../cluster/objects.ts';
import { patch, type ObjectWrite } from '../cluster/writes.ts';
import type { ObservedGroup } from './observed-group.ts';
import { generatedSecretOf } from './secrets.ts';

const ORPHAN = 'orphan';

/**
 * Deleting the CustomResourceDefinition, as an uninstall may, deletes every RedisGroup. With this finalizer, Kubernetes
 * then leaves the groups' objects running. A deletion that asks for a cascade, as kubectl's does, overrules the
 * finalizer.
 */
export function addOrphanFinalizer({ snapshot: { resource } }: ObservedGroup): ObjectWrite[] {
  const { finalizers = [] } = resource.metadata;
  return finalizers.includes(ORPHAN) ? [] : [patch(resource, { metadata: { finalizers: [...finalizers, ORPHAN] } })];
}

/** Sets owner references, by which Kubernetes deletes these objects even if no operator runs. */
export function followDeletionPolicy(observed: ObservedGroup): ObjectWrite[] {
  const { group, snapshot, statefulSet, claims, lease } = observed;
  // Until the group has its StatefulSet, volumes and a record of its name may be those of a Helm release.
  const isDeleted = group.spec.deletionPolicy === 'Delete' && statefulSet && observed.isOurs(statefulSet);
  const owners = isDeleted ? [ownerReferenceTo(snapshot.resource)] : [];
  const secret = generatedSecretOf(observed);
  // The claims own the Lease, so that it is deleted only after the pods. Running members would put a deleted record
  // back, and a claim outlasts its pod.
  const recordOwners = isDeleted && claims.length > 0 ? claims.map(ownerReferenceTo) : owners;
  return [
    ...claims.flatMap((claim) => setOwners(claim, owners)),
    ...(secret ? setOwners(secret, owners) : []),
    ...(lease ? setOwners(lease, recordOwners) : []),
  ];
}

function setOwners(object: LiveObject, owners: readonly V1OwnerReference[]): ObjectWrite[] {
  const { ownerReferences: present = [], deletionTimestamp } = object.metadata;
  const others = present.filter(({ kind }) => kind !== 'RedisGroup' && kind !== 'PersistentVolumeClaim');
  const ownerReferences = [...others, ...owners];
  return deletionTimestamp || isDeepStrictEqual(present, ownerReferences)
    ? []
    : [patch(object, { metadata: { ownerReferences } })];
}
