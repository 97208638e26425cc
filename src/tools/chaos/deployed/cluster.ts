import type * as z from 'zod';
import { UserError } from '../../../base/errors.ts';
import type { GroupRecord } from '../../../core/model/record.ts';
import { GROUP_LABEL } from '../../../adapters/kubernetes/labels.ts';
import type { KubernetesAccess } from '../../../adapters/kubernetes/access.ts';
import { isNotFound, KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import { leaseSchema, snapshotOf } from '../../../adapters/store/kubernetes/lease.ts';
import { dataSchema, podListSchema, statefulSetOf, statefulSetSchema, type Pod, type StatefulSet } from './objects.ts';

/** A group as the API server has it. */
export interface Survey {
  readonly record: GroupRecord;
  /** By name: those with the group's label that are members, or belong to a StatefulSet. */
  readonly pods: readonly Pod[];
  readonly statefulSets: readonly StatefulSet[];
}

/** One group's objects. */
export class Cluster {
  readonly client: KubernetesClient;

  constructor(
    readonly access: KubernetesAccess,
    readonly group: string,
    namespace: string | undefined,
  ) {
    this.client = new KubernetesClient(access, namespace);
  }

  get namespace(): string {
    return this.client.namespace;
  }

  async survey(): Promise<Survey> {
    const { group, namespace } = this;
    const lease = await this.get('apis/coordination.k8s.io/v1', 'leases', group, leaseSchema);
    const { record } = snapshotOf(lease ?? undefined, `the Lease ${namespace}/${group}`);
    if (!record) {
      throw new UserError(
        `There is no group ${group} in the namespace ${namespace} of ${this.client.server}: it has no Lease.`,
        'Check --group, --namespace and the current context of KUBECONFIG.',
      );
    }
    const isMember = (pod: Pod): boolean => record.members.some(({ name }) => name === pod.metadata.name);
    const pods = (await this.listPods()).filter((pod) => statefulSetOf(pod) ?? isMember(pod));
    const names = [...new Set(pods.flatMap((pod) => statefulSetOf(pod) ?? []))];
    const sets = await Promise.all(
      names.map((name) => this.get('apis/apps/v1', 'statefulsets', name, statefulSetSchema)),
    );
    return { record, pods, statefulSets: sets.filter((set) => set !== null) };
  }

  /** One entry of a Secret or a ConfigMap. */
  async entry(plural: 'secrets' | 'configmaps', name: string, key: string): Promise<string | undefined> {
    const value = (await this.get('api/v1', plural, name, dataSchema))?.data[key];
    return plural === 'secrets' && value ? Buffer.from(value, 'base64').toString() : value;
  }

  /** Deletes this very pod, and no later one of its name. */
  async deletePod({ metadata: { name, uid } }: Pod, gracePeriodSeconds?: number): Promise<void> {
    const body = { preconditions: { uid }, gracePeriodSeconds };
    const reply = await this.client.call({ method: 'DELETE', path: `${this.path('api/v1', 'pods')}/${name}`, body });
    if (reply.status >= 300) throw this.client.refusal(reply, `delete the pod ${name}`, 'delete on pods');
  }

  private async listPods(): Promise<Pod[]> {
    const query = new URLSearchParams({ labelSelector: `${GROUP_LABEL}=${this.group}` });
    const reply = await this.client.call({ method: 'GET', path: `${this.path('api/v1', 'pods')}?${query}` });
    const list = podListSchema.safeParse(reply.body).data;
    if (!list) throw this.client.refusal(reply, 'list the pods', 'list on pods');
    return list.items.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  }

  private async get<T>(api: string, plural: string, name: string, schema: z.ZodType<T>): Promise<T | null> {
    const reply = await this.client.call({ method: 'GET', path: `${this.path(api, plural)}/${name}` });
    if (isNotFound(reply, plural)) return null;
    const found = schema.safeParse(reply.body);
    if (reply.status === 200 && found.success) return found.data;
    // An answer that is no failure may hold a secret, so it is not quoted.
    const told = reply.status === 200 ? { ...reply, body: '' } : reply;
    throw this.client.refusal(told, `read ${plural}/${name}`, `get on ${plural}`);
  }

  private path(api: string, plural: string): string {
    return `/${api}/namespaces/${this.namespace}/${plural}`;
  }
}
