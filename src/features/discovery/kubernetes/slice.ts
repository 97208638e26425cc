import * as z from 'zod';
import type { GroupRecord, MemberEntry } from '../../../core/model/record.ts';
import type { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import type { Duty } from '../keeper.ts';
import { Obstacle } from '../obstacle.ts';
import type { Claim, Outlook } from '../outlook.ts';
import { Addresses, familyOf } from './address.ts';
import type { Pod, Pods } from './pods.ts';
import { GROUP_LABEL } from '../../../adapters/kubernetes/labels.ts';
import { metadataSchema, Resource } from './resource.ts';

export const SERVICE_LABEL = 'kubernetes.io/service-name';
const EPOCH = 'redis-autopilot/epoch';
const GROUP_ID = 'redis-autopilot/group-id';

const serviceSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    selector: z.record(z.string(), z.string()).default({}),
    ipFamilies: z.array(z.string()).default(['IPv4', 'IPv6']),
    ports: z.array(z.object({ name: z.string().default('') })).default([]),
  }),
});

export const sliceSchema = z.object({
  metadata: metadataSchema,
  addressType: z.string(),
  endpoints: z
    .array(z.object({ addresses: z.array(z.string()), conditions: z.object({ ready: z.boolean().optional() }) }))
    .nullish(),
  ports: z.array(z.object({ name: z.string().optional(), port: z.number().optional() })).nullish(),
});

type Service = z.infer<typeof serviceSchema>;
export type Slice = z.infer<typeof sliceSchema>;

/** Keeps the one EndpointSlice of the primary's Service, which has room for one endpoint. */
export class PrimarySlice implements Duty {
  readonly subject: string;
  readonly namesPrimary = true;
  private readonly name: string;
  private readonly services: Resource<Service>;
  private readonly slices: Resource<Slice>;
  private readonly addresses = new Addresses();

  constructor(
    private readonly client: KubernetesClient,
    private readonly group: string,
    private readonly pods: Pods,
  ) {
    this.name = `${group}-primary`;
    this.subject = `the endpoint of the Service ${client.namespace}/${this.name}`;
    this.services = new Resource(client, 'v1', 'services', serviceSchema);
    this.slices = new Resource(client, 'discovery.k8s.io/v1', 'endpointslices', sliceSchema);
  }

  async pass(outlook: Outlook): Promise<boolean> {
    const claim = outlook.claim();
    if (!claim) return true;
    const service = await this.service();
    const slice = await this.slices.get(this.name);
    if (claim.kind === 'serving') return this.list(claim, service, slice, outlook);
    if (!slice?.endpoints?.length) return true;
    const change = { metadata: { annotations: annotationsOf(claim.record) }, endpoints: [] };
    return (await mayWrite(claim, slice, outlook)) && this.slices.patch(slice.metadata, change);
  }

  private async service(): Promise<Service> {
    const service = await this.services.get(this.name);
    if (service && Object.keys(service.spec.selector).length === 0) return service;
    throw new Obstacle('missing', {
      message: service ? 'It has a selector, so Kubernetes chooses its endpoints.' : 'There is no such Service.',
      remedy: 'To reach the primary by that name, create it with no selector and one port named redis.',
    });
  }

  private async list(
    claim: Claim & { kind: 'serving' },
    service: Service,
    slice: Slice | null,
    outlook: Outlook,
  ): Promise<boolean> {
    const { record, primary } = claim;
    const pod = await this.podOf(primary);
    const addresses = await this.addresses.of(primary.host, pod, service.spec.ipFamilies);
    const names = service.spec.ports.map(({ name }) => name);
    const port = { name: names.includes('redis') ? 'redis' : (names[0] ?? 'redis'), port: primary.redisPort };
    if (slice && this.isCurrent(slice, service, record) && listsOnly(slice, addresses, port)) return true;
    if (!(await mayWrite(claim, slice, outlook))) return false;

    const [address = ''] = addresses;
    const body = {
      metadata: this.metadataOf(service, record),
      addressType: familyOf(address),
      endpoints: [this.endpointOf(address, pod)],
      ports: [port],
    };
    if (slice?.addressType === body.addressType) return this.slices.patch(slice.metadata, body);
    // The type of a slice's addresses cannot be changed.
    return (!slice || (await this.slices.delete(slice.metadata))) && this.slices.create(body);
  }

  /** The pod only adds detail, so the slice is kept without the right to read it. */
  private async podOf(primary: MemberEntry): Promise<Pod | null> {
    try {
      return await this.pods.of(primary.name);
    } catch (error) {
      if (error instanceof Obstacle) return null;
      throw error;
    }
  }

  private isCurrent({ metadata }: Slice, service: Service, record: GroupRecord): boolean {
    return (
      metadata.labels[SERVICE_LABEL] === this.name &&
      metadata.ownerReferences[0]?.uid === service.metadata.uid &&
      Object.entries(annotationsOf(record)).every(([key, value]) => metadata.annotations[key] === value)
    );
  }

  private metadataOf(service: Service, record: GroupRecord): object {
    const { name, group } = this;
    return {
      name,
      labels: {
        [SERVICE_LABEL]: name,
        'endpointslice.kubernetes.io/managed-by': 'redis-autopilot',
        [GROUP_LABEL]: group,
      },
      annotations: annotationsOf(record),
      ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name, uid: service.metadata.uid }],
    };
  }

  private endpointOf(address: string, pod: Pod | null): object {
    const { namespace } = this.client;
    return {
      addresses: [address],
      conditions: { ready: true, serving: true, terminating: false },
      nodeName: pod?.spec.nodeName,
      targetRef: pod ? { kind: 'Pod', namespace, name: pod.metadata.name, uid: pod.metadata.uid } : undefined,
    };
  }
}

function annotationsOf({ groupId, epoch }: GroupRecord): Record<string, string> {
  return { [GROUP_ID]: groupId, [EPOCH]: String(epoch) };
}

function listsOnly(slice: Slice, addresses: readonly string[], port: { name: string; port: number }): boolean {
  const [endpoint, ...others] = slice.endpoints ?? [];
  const [address = '', ...more] = endpoint?.addresses ?? [];
  const hasPort = slice.ports?.some((listed) => listed.name === port.name && listed.port === port.port) ?? false;
  return hasPort && others.length + more.length === 0 && addresses.includes(address) && !!endpoint?.conditions.ready;
}

/**
 * Asked after the slice was read, and the write is conditional on that reading, so a member that stalls in between
 * undoes nobody's work. A successor may replace an earlier epoch at once. Anything else could be the work of a member
 * that knows more, or be left from an earlier group of this name: the record tells which.
 */
async function mayWrite(claim: Claim, slice: Slice | null, outlook: Outlook): Promise<boolean> {
  const { record } = claim;
  const { [GROUP_ID]: groupId, [EPOCH]: epoch } = slice?.metadata.annotations ?? {};
  const succeeds = claim.kind === 'serving' && groupId === record.groupId && Number(epoch) < record.epoch;
  if (!succeeds && !(await outlook.confirm(record))) return false;
  const now = outlook.claim();
  return now?.kind === claim.kind && now.record.epoch === record.epoch;
}
