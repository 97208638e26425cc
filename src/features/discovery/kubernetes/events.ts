import * as z from 'zod';
import type { RoleChange } from '../../../core/model/record.ts';
import type { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import { leaseSchema, type KubernetesLease } from '../../../adapters/store/kubernetes/lease.ts';
import type { Duty } from '../keeper.ts';
import type { Outlook } from '../outlook.ts';
import { GROUP_LABEL } from '../../../adapters/kubernetes/labels.ts';
import { Resource } from './resource.ts';

const LEASE_API = 'coordination.k8s.io/v1';
const PLANNED = ['switchover', 'stop', 'priority', 'maintenance', 'promote'];

/** Puts an Event on the Lease for each change of primary. Every member tries, and the Event's name lets one succeed. */
export class Events implements Duty {
  readonly subject = 'the Events of failovers';
  private readonly leases: Resource<KubernetesLease>;
  private readonly events: Resource<unknown>;
  /** Events expire, so those of changes from before this agent's start would come back at each restart. */
  private readonly startedAtMs = Date.now();
  private told = new Set<string>();

  constructor(
    private readonly client: KubernetesClient,
    private readonly group: string,
  ) {
    this.leases = new Resource(client, LEASE_API, 'leases', leaseSchema);
    this.events = new Resource(client, 'v1', 'events', z.unknown());
  }

  async pass(outlook: Outlook): Promise<boolean> {
    const { record, name } = outlook.status();
    const changes = record?.history.filter(({ atMs }) => atMs >= this.startedAtMs) ?? [];
    this.told = new Set(changes.map((change) => this.nameOf(change)).filter((event) => this.told.has(event)));
    for (const change of changes.filter((change) => !this.told.has(this.nameOf(change)))) {
      const lease = await this.leases.get(this.group);
      if (!lease) return false;
      await this.events.create(this.eventOf(change, lease, name));
      this.told.add(this.nameOf(change));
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
    const { to, from, epoch, reason, lossy, atMs } = change;
    const at = new Date(atMs).toISOString();
    const what = from === null || from === to ? `${to} is primary` : `${to} took over from ${from}`;
    return {
      metadata: { name: this.nameOf(change), labels: { [GROUP_LABEL]: group } },
      involvedObject: {
        apiVersion: LEASE_API,
        kind: 'Lease',
        namespace: client.namespace,
        name: group,
        uid: lease.metadata.uid,
      },
      type: lossy ? 'Warning' : 'Normal',
      reason: reasonOf(change),
      message: `${what} in epoch ${epoch}: ${reason}.${lossy ? ' Confirmed writes may have been lost.' : ''}`,
      source: { component: 'redis-autopilot' },
      reportingComponent: 'redis-autopilot',
      reportingInstance: reporter,
      firstTimestamp: at,
      lastTimestamp: at,
      count: 1,
    };
  }
}

function reasonOf({ cause, lossy }: RoleChange): string {
  if (lossy) return 'LossyFailover';
  if (cause === 'founding') return 'Founded';
  if (cause === 'restore') return 'Restored';
  return PLANNED.includes(cause) ? 'Switchover' : 'Failover';
}
