import type { KubernetesObject, V1ConfigMap, V1Secret } from '@kubernetes/client-node';
import { ApiCallError, ObjectClient } from '../../../adapters/kubernetes/client-node/object-client.ts';
import { excerpt } from '../../../adapters/api-client/connections.ts';
import { ApiServerConfig } from '../../../adapters/kubernetes/client-node/config.ts';
import { THROTTLED_REMEDY, TOO_MANY_REQUESTS } from '../../../adapters/kubernetes/retry-after.ts';
import { GROUP_LABEL } from '../../../adapters/kubernetes/labels.ts';
import { leaseSchema, storedRecordOf } from '../../../adapters/store/kubernetes/lease.ts';
import { UserError } from '../../../base/errors.ts';
import type { GroupRecord } from '../../../core/model/record.ts';
import { statefulSetNameOf, type StoredPod, type StoredStatefulSet } from './objects.ts';

const CALL_TIMEOUT_MS = 8_000;

const KINDS = {
  Lease: { apiVersion: 'coordination.k8s.io/v1', plural: 'leases' },
  StatefulSet: { apiVersion: 'apps/v1', plural: 'statefulsets' },
  Pod: { apiVersion: 'v1', plural: 'pods' },
  Secret: { apiVersion: 'v1', plural: 'secrets' },
  ConfigMap: { apiVersion: 'v1', plural: 'configmaps' },
};

/** A group as the API server has it. */
export interface GroupObjects {
  readonly record: GroupRecord;
  /** The pods with the group's label that are members or belong to a StatefulSet, sorted by name. */
  readonly pods: readonly StoredPod[];
  readonly statefulSets: readonly StoredStatefulSet[];
}

/** Reads one group's objects and deletes its pods. Every call fails with a `UserError`. */
export class GroupApi {
  readonly namespace: string;
  private readonly client: ObjectClient;

  static async open(env: NodeJS.ProcessEnv, group: string, namespace: string | undefined): Promise<GroupApi> {
    return new GroupApi(await ApiServerConfig.load(env, 'redis-autopilot'), group, namespace);
  }

  private constructor(
    readonly config: ApiServerConfig,
    readonly group: string,
    namespace: string | undefined,
  ) {
    this.client = new ObjectClient(this.config, { timeoutMs: CALL_TIMEOUT_MS, kinds: KINDS });
    this.namespace = namespace || this.config.namespace || 'default';
    if (!/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(this.namespace)) {
      const quoted = JSON.stringify(this.namespace.slice(0, 80));
      const remedy = 'Set AUTOPILOT_NAMESPACE to at most 63 lower-case letters, digits and dashes.';
      throw new UserError(`${quoted} cannot name a Kubernetes namespace.`, remedy);
    }
  }

  async readObjects(): Promise<GroupObjects> {
    const { group, namespace } = this;
    const lease = await this.read('Lease', group);
    const { record } = storedRecordOf(lease && leaseSchema.parse(lease), `the Lease ${namespace}/${group}`);
    if (!record) {
      throw new UserError(
        `There is no group ${group} in the namespace ${namespace} of ${this.server}: it has no Lease.`,
        'Check --group, --namespace and the current context of KUBECONFIG.',
      );
    }
    const isMember = (pod: StoredPod): boolean => record.members.some(({ name }) => name === pod.metadata.name);
    const pods = (await this.listPods()).filter((pod) => statefulSetNameOf(pod) ?? isMember(pod));
    const names = [...new Set(pods.flatMap((pod) => statefulSetNameOf(pod) ?? []))];
    const sets = await Promise.all(names.map((name) => this.read<StoredStatefulSet>('StatefulSet', name)));
    return { record, pods, statefulSets: sets.filter((set) => set !== undefined) };
  }

  async readEntry(kind: 'Secret' | 'ConfigMap', name: string | undefined, key: string): Promise<string | undefined> {
    const value = name && (await this.read<V1Secret | V1ConfigMap>(kind, name))?.data?.[key];
    return kind === 'Secret' && value ? Buffer.from(value, 'base64').toString() : value;
  }

  /** Deletes this very pod, and no later one of its name. */
  async deletePod({ metadata: { name, uid } }: StoredPod, gracePeriodSeconds?: number): Promise<void> {
    const pod = { apiVersion: 'v1', kind: 'Pod', metadata: { name, namespace: this.namespace } };
    const _ = undefined;
    try {
      await this.client.delete(pod, _, _, _, _, _, { preconditions: { uid }, gracePeriodSeconds });
    } catch (error) {
      throw this.errorOf(error, `delete the pod ${name}`, 'delete on pods');
    }
  }

  /** `action` completes "Cannot …", and `permission` is the RBAC rule that allows it. */
  errorOf(error: unknown, action: string, permission: string): UserError {
    if (error instanceof UserError) return error;
    const failure = ApiCallError.of(error);
    const said = excerpt(failure.message);
    if (failure.status !== 0) {
      const message = `Cannot ${action}: ${this.server} answered ${failure.status}${said && ` (${said})`}.`;
      return new UserError(message, this.remedyFor(failure, permission));
    }
    if (/CERT|SSL|TLS|EPROTO|UNABLE_TO_/.test(failure.code ?? '')) {
      const remedy =
        "Check the server's address, the certificate authority and any client certificate in the kubeconfig.";
      return new UserError(`Cannot set up TLS with ${this.server}: ${said}.`, remedy);
    }
    const remedy = 'Check that the API server is up, and that no firewall or NetworkPolicy is in the way.';
    return new UserError(`Cannot reach ${this.server}: ${said}.`, remedy);
  }

  private get server(): string {
    return `the Kubernetes API at ${this.config.url.host}`;
  }

  private remedyFor({ status, details }: ApiCallError, permission: string): string {
    if (status === 401) return "Renew the kubeconfig's credentials, or check the pod's service account.";
    if (status === 403)
      return `Check that the namespace ${this.namespace} exists, and bind a Role there that allows ${permission}.`;
    if (status === 404 && details?.kind === 'namespaces')
      return 'Create that namespace, or set AUTOPILOT_NAMESPACE to another.';
    if (status === TOO_MANY_REQUESTS) return THROTTLED_REMEDY;
    if (status >= 500) return 'Check the health of the API server and its etcd.';
    if (details?.kind) return 'Check what admission policies and quotas the namespace has.';
    return 'Check that this address is the Kubernetes API server.';
  }

  private async listPods(): Promise<StoredPod[]> {
    const selector = `${GROUP_LABEL}=${this.group}`;
    const _ = undefined;
    try {
      const list = await this.client.list<StoredPod>('v1', 'Pod', this.namespace, _, _, _, _, selector);
      return ofKind('PodList', list).items.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
    } catch (error) {
      throw this.errorOf(error, 'list the pods', 'list on pods');
    }
  }

  private async read<T extends KubernetesObject>(kind: keyof typeof KINDS, name: string): Promise<T | undefined> {
    const { apiVersion, plural } = KINDS[kind];
    try {
      return ofKind(
        kind,
        await this.client.read<T>({ apiVersion, kind, metadata: { name, namespace: this.namespace } }),
      );
    } catch (error) {
      if (error instanceof ApiCallError && error.status === 404 && error.details?.kind === plural) return undefined;
      throw this.errorOf(error, `read ${plural}/${name}`, `get on ${plural}`);
    }
  }
}

/** A server that is not the API may answer 200 with anything. The answer is not quoted, since it may hold a secret. */
function ofKind<T extends { readonly kind?: string }>(kind: string, answer: T): T {
  if (answer.kind === kind) return answer;
  throw new ApiCallError('', 200);
}
