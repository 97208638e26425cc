/**
 * The kinds of object that the operator handles, and the fields that it reads. The API server validates their shape.
 */
import type {
  V1ContainerStatus,
  V1DeploymentStatus,
  V1OwnerReference,
  V1PodSpec,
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
  'ServiceMonitor',
  'PodMonitor',
  'PrometheusRule',
] as const satisfies ObjectKind[];

/** The operator works without these. A cluster may not define them, and earlier manifests give no right to them. */
export const OPTIONAL_KINDS: readonly ObjectKind[] = ['Deployment', 'ServiceMonitor', 'PodMonitor', 'PrometheusRule'];

export const WATCHED_KINDS = ['RedisGroup', ...OWNED_KINDS, 'Pod', 'PersistentVolumeClaim', 'Lease'] as const;

/**
 * `selector` matches objects of a kind that may belong to a group, and `label` holds that group's name. Where there is
 * no label, the object has the group's name.
 */
export interface Selection {
  readonly kind: ObjectKind;
  readonly selector: string;
  readonly label?: string;
}

export function selectionsOf(kind: ObjectKind): Selection[] {
  const managed = `${MANAGED_BY_LABEL}=${MANAGER}`;
  const ofMembers = { kind, selector: GROUP_LABEL, label: GROUP_LABEL };
  switch (kind) {
    case 'RedisGroup':
      return [{ kind, selector: '' }];
    case 'Lease':
      return [{ kind, selector: `${MANAGED_BY_LABEL}=redis-autopilot` }];
    case 'PersistentVolumeClaim':
      return [ofMembers];
    case 'Pod':
      // Members that a Helm release started lack the operator's labels. The second selection has the image checks.
      return [ofMembers, { kind, selector: `${managed},!${GROUP_LABEL},!${PROXY_LABEL}`, label: INSTANCE_LABEL }];
    default:
      return [{ kind, selector: managed, label: INSTANCE_LABEL }];
  }
}

export type StringMap = Readonly<Record<string, string>>;

/** One of the library's types as the API server sends it, with times as strings. */
type AsJson<T> = T extends Date ? string : T extends object ? { readonly [K in keyof T]: AsJson<T[K]> } : T;

export interface ObjectName {
  readonly kind: ObjectKind;
  readonly name: string;
}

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

/** Kubernetes's FieldsV1: `f:name` for a field, `k:{key}` and `v:value` for items of lists. */
export interface ManagedFields {
  readonly [step: string]: ManagedFields | undefined;
}

export interface FieldManager {
  readonly manager: string;
  readonly operation: string;
  readonly fieldsV1?: ManagedFields;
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
    readonly managedFields?: readonly FieldManager[];
  };
}

export type ContainerStatus = AsJson<V1ContainerStatus>;

export type PodSpec = AsJson<V1PodSpec>;

export interface LivePod extends LiveObject {
  readonly spec: PodSpec;
  readonly status: AsJson<V1PodStatus>;
}

export interface LiveVolumeClaim extends LiveObject {
  readonly spec: {
    readonly resources: { readonly requests: { readonly storage: string } };
    readonly storageClassName?: string;
  };
  readonly status: { readonly phase?: string };
}

export interface LiveStatefulSet extends LiveObject {
  readonly spec: {
    readonly replicas: number;
    readonly serviceName: string;
    readonly selector: { readonly matchLabels?: StringMap };
    readonly template: { readonly spec: PodSpec };
    readonly volumeClaimTemplates?: readonly LiveVolumeClaim[];
  };
  readonly status: AsJson<V1StatefulSetStatus>;
}

export interface LiveDeployment extends LiveObject {
  readonly spec: { readonly replicas: number };
  readonly status: AsJson<V1DeploymentStatus>;
}

export interface LiveService extends LiveObject {
  readonly spec: { readonly type: string; readonly selector?: StringMap };
}

/** A Secret or a ConfigMap. */
export interface LiveData extends LiveObject {
  readonly data?: StringMap;
}

export function ownerReferenceTo({ apiVersion, kind, metadata: { name, uid } }: LiveObject): V1OwnerReference {
  return { apiVersion, kind, name, uid };
}

export function isManaged({ metadata }: LiveObject, group: string): boolean {
  return metadata.labels?.[MANAGED_BY_LABEL] === MANAGER && metadata.labels[INSTANCE_LABEL] === group;
}

export function nameOf({ kind, metadata }: ObjectManifest): ObjectName {
  return { kind, name: metadata.name };
}

/** The fields that the operator last applied. Undefined for an object that it never applied, such as a user's copy. */
export function appliedFieldsOf({ metadata }: LiveObject): ManagedFields | undefined {
  return metadata.managedFields?.find(({ manager, operation }) => manager === MANAGER && operation === 'Apply')
    ?.fieldsV1;
}
