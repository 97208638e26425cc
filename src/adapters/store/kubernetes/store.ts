import * as z from 'zod';
import { UserError } from '../../../base/errors.ts';
import type { GroupRecord, StoredRecord } from '../../../core/model/record.ts';
import type { ApiReply } from '../../api-client/connections.ts';
import type { Store } from '../store.ts';
import { Watches } from '../../../base/watches.ts';
import { isNotFound, statusOf, type KubernetesClient } from '../../kubernetes/client.ts';
import { leaseOf, leaseSchema, preconditionsOf, snapshotOf, versionOf, type KubernetesLease } from './lease.ts';

const listSchema = z.object({
  kind: z.literal('LeaseList'),
  metadata: z.object({ resourceVersion: z.string() }),
  items: z.array(leaseSchema).max(1),
});

const eventSchema = z.union([
  z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED']), object: leaseSchema }),
  z.object({ type: z.literal('ERROR'), object: z.looseObject({ code: z.number() }) }),
]);

const GONE = 410;

/** The record is an annotation on a Lease that is named after the group. */
export class KubernetesStore implements Store {
  readonly description: string;
  readonly namespace: string;
  private readonly leases: string;
  private readonly watches = new Watches((report, signal) => this.follow(report, signal));

  constructor(
    private readonly client: KubernetesClient,
    private readonly group: string,
  ) {
    if (!group.split('.').every((part) => /^[a-z0-9]([a-z0-9-]*[a-z0-9])?$/.test(part))) {
      throw new UserError(
        `${JSON.stringify(group)} cannot name a Kubernetes Lease.`,
        'Set AUTOPILOT_GROUP to lower-case letters, digits and dashes, such as "sessions".',
      );
    }
    this.description = `the Lease ${client.namespace}/${group}`;
    this.namespace = client.namespace;
    this.leases = `/apis/coordination.k8s.io/v1/namespaces/${client.namespace}/leases`;
  }

  async read(): Promise<StoredRecord> {
    const reply = await this.client.call({ method: 'GET', path: `${this.leases}/${this.group}` });
    if (!isNotFound(reply, 'leases')) return snapshotOf(this.leaseIn(reply, 'read'), this.description);
    await this.checkNamespace();
    return { record: null, version: null };
  }

  async compareAndSet(record: GroupRecord, version: string | null): Promise<string | null> {
    const reply = await (version === null ? this.create(record) : this.patch(record, version));
    if (reply === null || isNotFound(reply, 'leases')) return null;
    if (reply.status === 409 && statusOf(reply)) return null;
    return versionOf(this.leaseIn(reply, 'write'));
  }

  watch(onSnapshot: (snapshot: StoredRecord) => void, onError: (error: unknown) => void, signal: AbortSignal): void {
    this.watches.start(onSnapshot, onError, signal);
  }

  close(): void {
    this.watches.close();
    this.client.close();
  }

  private create(record: GroupRecord): Promise<ApiReply> {
    const metadata = { name: this.group, labels: { 'app.kubernetes.io/managed-by': 'redis-autopilot' } };
    return this.client.call({ method: 'POST', path: this.leases, body: leaseOf(record, metadata) });
  }

  /** Unlike a replace, a patch keeps what others have put on the Lease, and never brings a deleted one back. */
  private async patch(record: GroupRecord, version: string): Promise<ApiReply | null> {
    const preconditions = preconditionsOf(version);
    if (preconditions === null) return null;
    const body = leaseOf(record, preconditions);
    return this.client.call({ method: 'PATCH', path: `${this.leases}/${this.group}`, body });
  }

  /**
   * A list, unlike a read, tells where to watch from even if there is no Lease. One in each round also keeps the
   * compare-and-set's connection warm.
   */
  private async follow(report: (snapshot: StoredRecord) => void, signal: AbortSignal): Promise<void> {
    const fieldSelector = `metadata.name=${this.group}`;
    const path = `${this.leases}?${new URLSearchParams({ fieldSelector })}`;
    const listed = await this.client.call({ method: 'GET', path });
    const list = listSchema.safeParse(listed.body).data;
    if (!list) throw this.refusal(listed, 'watch');
    if (list.items.length === 0) await this.checkNamespace();
    report(snapshotOf(list.items[0], this.description));

    const onEvent = (body: unknown): void => {
      const event = eventSchema.safeParse(body).data;
      if (event && event.type !== 'ERROR') {
        report(snapshotOf(event.type === 'DELETED' ? undefined : event.object, this.description));
      } else if (event?.object.code !== GONE) {
        throw this.refusal({ status: event?.object.code ?? 200, headers: {}, body: event?.object ?? body }, 'watch');
      }
    };
    const ended = await this.client.watch(this.leases, { fieldSelector, ...list.metadata }, onEvent, signal);
    if (ended.status !== 200 && ended.status !== GONE) throw this.refusal(ended, 'watch');
  }

  /**
   * The API reports a Lease in a missing namespace as merely missing. An identity that may not look at the namespace
   * has, as a rule, its rights from a Role inside it, and otherwise learns the truth when it creates the Lease.
   */
  private async checkNamespace(): Promise<void> {
    const reply = await this.client.call({ method: 'GET', path: `/api/v1/namespaces/${this.client.namespace}` });
    if (isNotFound(reply, 'namespaces')) throw this.refusal(reply, 'read');
  }

  private leaseIn(reply: ApiReply, verb: string): KubernetesLease {
    const lease = leaseSchema.safeParse(reply.body).data;
    if (reply.status >= 300 || !lease) throw this.refusal(reply, verb);
    return lease;
  }

  private refusal(reply: ApiReply, verb: string): UserError {
    const permission = 'create, get, list, watch and patch on leases.coordination.k8s.io';
    return this.client.refusal(reply, `${verb} ${this.description}`, permission);
  }
}
