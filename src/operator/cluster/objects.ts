/**
 * The kinds of object that the operator handles, and the fields that it reads. The API server validates their shape.
 */
import type {
  V1ContainerStatus,
  V1DeploymentStatus,
  V1OwnerReference,
  V1PodStatus,
  V1StatefulSetStatus,
} from '@kubernetes/client-node';
import { GROUP_LABEL } from '../../adapters/kubernetes/labels.ts';

export const API_GROUP = 'redis-autopilot.io';
export const MANAGER = 'redis-autopilot-operator';
export const MANAGED_BY_LABEL = 'app.kubernetes.io/managed-by';
export const INSTANCE_LABEL = 'app.kubernetes.io/instance';
/** A proxy's pod has this in place of `GROUP_LABEL`, by which everything else finds the members. */
export const PROXY_LABEL = 'redis-autopilot/proxy-of';

export const KINDS = {
  RedisGroup: { apiVersion: `${API_GROUP}/v1`, plural: 'redisgroups' },
  ServiceAccount: { apiVersion: 'v1', plural: 'serviceaccounts' },
  Role: { apiVersion: 'rbac.authorization.k8s.io/v1', plural: 'roles' },
  RoleBinding: { apiVersion: 'rbac.authorization.k8s.io/v1', plural: 'rolebindings' },
  ConfigMap: { apiVersion: 'v1', plural: 'configmaps' },
  Service: { apiVersion: 'v1', plural: 'services' },
  PodDisruptionBudget: { apiVersion: 'policy/v1', plural: 'poddisruptionbudgets' },
  NetworkPolicy: { apiVersion: 'networking.k8s.io/v1', plural: 'networkpolicies' },
  StatefulSet: { apiVersion: 'apps/v1', plural: 'statefulsets' },
  Deployment: { apiVersion: 'apps/v1', plural: 'deployments' },
  Pod: { apiVersion: 'v1', plural: 'pods' },
  PersistentVolumeClaim: { apiVersion: 'v1', plural: 'persistentvolumeclaims' },
  Lease: { apiVersion: 'coordination.k8s.io/v1', plural: 'leases' },
  Secret: { apiVersion: 'v1', plural: 'secrets' },
  Event: { apiVersion: 'v1', plural: 'events' },
  ServiceMonitor: { apiVersion: 'monitoring.coreos.com/v1', plural: 'servicemonitors' },
  PodMonitor: { apiVersion: 'monitoring.coreos.com/v1', plural: 'podmonitors' },
  PrometheusRule: { apiVersion: 'monitoring.coreos.com/v1', plural: 'prometheusrules' },
} as const;

export type ObjectKind = keyof typeof KINDS;

/** The kinds that are rendered from a spec, and are deleted with their RedisGroup. */
export const OWNED_KINDS = [
  'ServiceAccount',
  'Role',
  'RoleBinding',
  'ConfigMap',
  'Service',
  'PodDisruptionBudget',
  'NetworkPolicy',
  'StatefulSet',
  'Deployment',
] as const satisfies ObjectKind[];

export const WATCHED_KINDS = ['RedisGroup', ...OWNED_KINDS, 'Pod', 'PersistentVolumeClaim', 'Lease'] as const;

/**
 * `selector` matches the objects of a kind that may belong to a group, and `label` holds that group's name. Where there
 * is no label, the object has the group's name.
 */
export function groupLabelsOf(kind: ObjectKind): { readonly selector: string; readonly label?: string } {
  if (kind === 'RedisGroup') return { selector: '' };
  if (kind === 'Lease') return { selector: `${MANAGED_BY_LABEL}=redis-autopilot` };
  if (kind === 'PersistentVolumeClaim') return { selector: GROUP_LABEL, label: GROUP_LABEL };
  const managed = `${MANAGED_BY_LABEL}=${MANAGER}`;
  return { selector: kind === 'Pod' ? `${managed},!${PROXY_LABEL}` : managed, label: INSTANCE_LABEL };
}

export type StringMap = Readonly<Record<string, string>>;

/** One of the library's types as the API server sends it, with times as strings. */
type AsJson<T> = T extends Date ? string : T extends object ? { readonly [K in keyof T]: AsJson<T[K]> } : T;

/** An object as it is to be written. */
export interface ObjectManifest {
  readonly apiVersion: string;
  readonly kind: ObjectKind;
  readonly metadata: {
    readonly name: string;
    readonly namespace: string;
    readonly labels?: StringMap;
    readonly annotations?: StringMap;
    readonly ownerReferences?: readonly V1OwnerReference[];
  };
}

/** An object as it was read. */
export interface LiveObject extends ObjectManifest {
  readonly metadata: ObjectManifest['metadata'] & {
    readonly uid: string;
    readonly resourceVersion: string;
    readonly generation?: number;
    readonly creationTimestamp: string;
    readonly deletionTimestamp?: string;
    readonly finalizers?: readonly string[];
    readonly managedFields?: readonly { manager: string; operation: string; fieldsV1?: object }[];
  };
}

export type ContainerStatus = AsJson<V1ContainerStatus>;

export interface LivePod extends LiveObject {
  readonly status: AsJson<V1PodStatus>;
}

export interface LiveVolumeClaim extends LiveObject {
  readonly spec: { readonly resources: { readonly requests: { readonly storage: string } } };
  readonly status: { readonly phase?: string };
}

export interface LiveStatefulSet extends LiveObject {
  readonly spec: { readonly replicas: number; readonly volumeClaimTemplates?: readonly LiveVolumeClaim[] };
  readonly status: AsJson<V1StatefulSetStatus>;
}

export interface LiveDeployment extends LiveObject {
  readonly spec: { readonly replicas: number };
  readonly status: AsJson<V1DeploymentStatus>;
}

export interface LiveSecret extends LiveObject {
  readonly data?: StringMap;
}

export function ownerReferenceTo({ apiVersion, kind, metadata: { name, uid } }: LiveObject): V1OwnerReference {
  return { apiVersion, kind, name, uid };
}

export function isManaged({ metadata }: LiveObject, group: string): boolean {
  return metadata.labels?.[MANAGED_BY_LABEL] === MANAGER && metadata.labels[INSTANCE_LABEL] === group;
}
