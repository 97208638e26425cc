/** The manifests that a group is to have: those rendered from its spec, with what depends on the live objects. */
import { ownerReferenceTo, type LiveData, type ObjectKind, type ObjectManifest } from '../cluster/objects.ts';
import { withMetadata } from '../render/metadata.ts';
import { monitoringObjectsOf } from '../render/monitoring.ts';
import { statefulSetOf, supportingObjectsOf } from '../render/objects.ts';
import { proxyObjectsOf } from '../render/proxy.ts';
import type { ObservedGroup } from './observed-group.ts';
import { withKnownRouting } from './old-agents.ts';
import { bytesOf } from './volumes.ts';

/**
 * Argo CD takes an object with no owner to belong to the Application that its label app.kubernetes.io/instance names,
 * and prunes it. A group's objects have no owner once the operator is uninstalled.
 */
export const NOT_FOR_ARGO_CD = {
  'argocd.argoproj.io/sync-options': 'Prune=false,Delete=false',
  'argocd.argoproj.io/compare-options': 'IgnoreExtraneous',
};

export interface WantedObjects {
  /** The StatefulSet comes after what its pods need. */
  readonly manifests: readonly ObjectManifest[];
  /** The kinds that are left out, since the operator cannot handle them. */
  readonly missingKinds: readonly ObjectKind[];
}

/** The number of members is never lowered here: rollout.ts does that, one at a time. */
export function wantedObjectsOf(observed: ObservedGroup): WantedObjects {
  const { group, statefulSet, snapshot } = observed;
  const owned = (manifest: ObjectManifest): ObjectManifest => ownedBy(observed, withKeysInUse(observed, manifest));
  const all = [
    ...supportingObjectsOf(withKnownRouting(observed)).map(owned),
    statefulSetWith(observed, Math.max(group.spec.replicas, statefulSet?.spec.replicas ?? 0)),
    ...[...proxyObjectsOf(group), ...monitoringObjectsOf(group)].map(owned),
  ];
  return {
    manifests: all.filter(({ kind }) => !snapshot.obstacles[kind]),
    missingKinds: [...new Set(all.map(({ kind }) => kind))].filter((kind) => snapshot.obstacles[kind]),
  };
}

export function ownedBy({ snapshot }: ObservedGroup, manifest: ObjectManifest): ObjectManifest {
  return withMetadata(manifest, {
    annotations: { ...NOT_FOR_ARGO_CD, ...manifest.metadata.annotations },
    ownerReferences: [{ ...ownerReferenceTo(snapshot.resource), controller: true }],
  });
}

export function statefulSetWith(observed: ObservedGroup, replicas: number): ObjectManifest {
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

/**
 * A ConfigMap keeps the keys from which running members take a variable, as those of the chart do. Without its key, a
 * container would not start again after a crash.
 */
function withKeysInUse<T extends ObjectManifest & Pick<LiveData, 'data'>>(observed: ObservedGroup, manifest: T): T {
  const { kind, metadata, data = {} } = manifest;
  if (kind !== 'ConfigMap') return manifest;
  const keys = observed.members
    .flatMap(({ pod }) => pod?.spec.containers ?? [])
    .flatMap(({ env = [] }) => env.flatMap(({ valueFrom }) => valueFrom?.configMapKeyRef ?? []))
    .flatMap(({ name, key }) => (name === metadata.name && !Object.hasOwn(data, key) ? key : []));
  const live = Object.entries(observed.find<LiveData>(kind, metadata.name)?.data ?? {});
  return { ...manifest, data: { ...data, ...Object.fromEntries(live.filter(([key]) => keys.includes(key))) } };
}
