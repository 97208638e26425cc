/** The kinds of object that the operator deals in, and the fields that it reads. The API server vouches for their shape. */
import { GROUP_LABEL } from '../../adapters/kubernetes/labels.ts';

export const API_GROUP = 'redis-autopilot.io';
export const MANAGER = 'redis-autopilot-operator';
export const MANAGED_BY_LABEL = 'app.kubernetes.io/managed-by';
export const INSTANCE_LABEL = 'app.kubernetes.io/instance';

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
  Pod: { apiVersion: 'v1', plural: 'pods' },
  PersistentVolumeClaim: { apiVersion: 'v1', plural: 'persistentvolumeclaims' },
  Lease: { apiVersion: 'coordination.k8s.io/v1', plural: 'leases' },
  Secret: { apiVersion: 'v1', plural: 'secrets' },
  Event: { apiVersion: 'v1', plural: 'events' },
} as const;

export type Kind = keyof typeof KINDS;

/** The kinds that are rendered from a spec, and go with their RedisGroup. */
export const OWNED_KINDS = [
  'ServiceAccount',
  'Role',
  'RoleBinding',
  'ConfigMap',
  'Service',
  'PodDisruptionBudget',
  'NetworkPolicy',
  'StatefulSet',
] as const satisfies Kind[];

export const WATCHED_KINDS = ['RedisGroup', ...OWNED_KINDS, 'Pod', 'PersistentVolumeClaim', 'Lease'] as const;

/** Which objects of a kind may belong to a group, and the label that names it. Without one, the object's name does. */
export function belongingOf(kind: Kind): { readonly selector: string; readonly label?: string } {
  if (kind === 'RedisGroup') return { selector: '' };
  if (kind === 'Lease') return { selector: `${MANAGED_BY_LABEL}=redis-autopilot` };
  if (kind === 'PersistentVolumeClaim') return { selector: GROUP_LABEL, label: GROUP_LABEL };
  return { selector: `${MANAGED_BY_LABEL}=${MANAGER}`, label: INSTANCE_LABEL };
}

export type Texts = Readonly<Record<string, string>>;

export interface Owner {
  readonly apiVersion: string;
  readonly kind: string;
  readonly name: string;
  readonly uid: string;
  readonly controller?: boolean;
}

/** An object as it is to be written. */
export interface Manifest {
  readonly apiVersion: string;
  readonly kind: Kind;
  readonly metadata: {
    readonly name: string;
    readonly namespace: string;
    readonly labels?: Texts;
    readonly annotations?: Texts;
    readonly ownerReferences?: readonly Owner[];
  };
}

/** An object as it was read. */
export interface Live extends Manifest {
  readonly metadata: Manifest['metadata'] & {
    readonly uid: string;
    readonly resourceVersion: string;
    readonly generation?: number;
    readonly creationTimestamp: string;
    readonly deletionTimestamp?: string;
    readonly finalizers?: readonly string[];
    readonly managedFields?: readonly { manager: string; operation: string; fieldsV1?: object }[];
  };
}

export interface Condition {
  readonly type: string;
  readonly status: string;
  readonly reason?: string;
  readonly message?: string;
  readonly lastTransitionTime?: string;
}

interface ContainerState {
  readonly running?: object;
  readonly waiting?: { readonly reason?: string; readonly message?: string };
  readonly terminated?: { readonly exitCode: number; readonly message?: string; readonly finishedAt?: string };
}

export interface ContainerStatus {
  readonly name: string;
  readonly restartCount: number;
  readonly state?: ContainerState;
  readonly lastState?: ContainerState;
}

export interface Pod extends Live {
  readonly status: {
    readonly phase?: string;
    readonly conditions?: readonly Condition[];
    readonly initContainerStatuses?: readonly ContainerStatus[];
    readonly containerStatuses?: readonly ContainerStatus[];
  };
}

export interface Claim extends Live {
  readonly spec: { readonly resources: { readonly requests: { readonly storage: string } } };
  readonly status: { readonly phase?: string };
}

export interface StatefulSet extends Live {
  readonly spec: { readonly replicas: number; readonly volumeClaimTemplates?: readonly Claim[] };
  readonly status: { readonly observedGeneration?: number; readonly updateRevision?: string };
}

export interface Secret extends Live {
  readonly data?: Texts;
}

export function ownerOf({ apiVersion, kind, metadata: { name, uid } }: Live): Owner {
  return { apiVersion, kind, name, uid };
}

export function isManaged({ metadata }: Live, group: string): boolean {
  return metadata.labels?.[MANAGED_BY_LABEL] === MANAGER && metadata.labels[INSTANCE_LABEL] === group;
}
