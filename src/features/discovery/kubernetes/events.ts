import * as z from 'zod';
import type { RoleChange } from '../../../core/model/record.ts';
import type { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import { leaseSchema, type KubernetesLease } from '../../../adapters/store/kubernetes/lease.ts';
import type { Publication } from '../publication.ts';
import type { DiscoveryView } from '../view.ts';
import { GROUP_LABEL } from '../../../adapters/kubernetes/labels.ts';
import { eventOfRoleChange } from '../../../adapters/kubernetes/role-change-event.ts';
import { NamespacedResource } from './resource.ts';

const LEASE_API = 'coordination.k8s.io/v1';

/** Puts an Event on the Lease for each change of primary. All members use one name for it, so only one succeeds. */
export class FailoverEvents implements Publication {
  readonly subject = 'the Events of failovers';
  private readonly leases: NamespacedResource<KubernetesLease>;
  private readonly events: NamespacedResource<unknown>;
  /** Changes from before this agent's start are skipped. Events expire, and each restart would create them again. */
  private readonly startedAtMs = Date.now();
  private created = new Set<string>();

  constructor(
    private readonly client: KubernetesClient,
    private readonly group: string,
  ) {
    this.leases = new NamespacedResource(client, LEASE_API, 'leases', leaseSchema);
    this.events = new NamespacedResource(client, 'v1', 'events', z.unknown());
  }

  async reconcile(view: DiscoveryView): Promise<boolean> {
    const { record, name } = view.status();
    const changes = record?.history.filter(({ atMs }) => atMs >= this.startedAtMs) ?? [];
    this.created = new Set(changes.map((change) => this.nameOf(change)).filter((event) => this.created.has(event)));
    for (const change of changes.filter((change) => !this.created.has(this.nameOf(change)))) {
      const lease = await this.leases.get(this.group);
      if (!lease) return false;
      await this.events.create(this.eventOf(change, lease, name));
      this.created.add(this.nameOf(change));
    }
    return true;
  }

  private nameOf({ epoch, atMs }: RoleChange): string {
    return `${this.group}.${epoch}.${Math.round(atMs).toString(16)}`;
  }

  private eventOf(
    change: RoleChange,
    lease: KubernetesLease,
    reporter: string,
  ): { metadata: object } & Record<string, unknown> {
    const { group, client } = this;
    const { reason, message, isWarning } = eventOfRoleChange(change);
    const at = new Date(change.atMs).toISOString();
    return {
      metadata: { name: this.nameOf(change), labels: { [GROUP_LABEL]: group } },
      involvedObject: {
        apiVersion: LEASE_API,
        kind: 'Lease',
        namespace: client.namespace,
        name: group,
        uid: lease.metadata.uid,
      },
      type: isWarning ? 'Warning' : 'Normal',
      reason,
      message,
      source: { component: 'redis-autopilot' },
      reportingComponent: 'redis-autopilot',
      reportingInstance: reporter,
      firstTimestamp: at,
      lastTimestamp: at,
      count: 1,
    };
  }
}
