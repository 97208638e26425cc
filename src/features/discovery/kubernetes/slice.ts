import type { GroupRecord, MemberEntry } from '../../../core/model/record.ts';
import type { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import { SetupError } from '../errors.ts';
import type { PrimaryListing, DiscoveryView } from '../view.ts';
import { endpointAddresses, familyOf } from './address.ts';
import type { MemberPod, PodLabels } from './pods.ts';
import { GROUP_LABEL } from '../../../adapters/kubernetes/labels.ts';
import { SERVICE_LABEL, sliceSchema, type EndpointSlice } from '../../../adapters/kubernetes/schemas.ts';
import { primaryServiceName, type PrimaryServiceObject } from '../../../adapters/kubernetes/primary-service.ts';
import { NamespacedResource } from './resource.ts';

const EPOCH_ANNOTATION = 'redis-autopilot/epoch';
const GROUP_ID_ANNOTATION = 'redis-autopilot/group-id';
export const MANAGED_BY_LABEL = 'endpointslice.kubernetes.io/managed-by';
export const MANAGED_BY_AGENTS = 'redis-autopilot';

/** Keeps the one EndpointSlice of a primary's Service that has no selector. It lists at most one endpoint. */
export class PrimarySlice {
  private readonly name: string;
  private readonly slices: NamespacedResource<EndpointSlice>;

  constructor(
    private readonly client: KubernetesClient,
    private readonly group: string,
    private readonly pods: PodLabels,
  ) {
    this.name = primaryServiceName(group);
    this.slices = new NamespacedResource(client, 'discovery.k8s.io/v1', 'endpointslices', sliceSchema);
  }

  async reconcile(listing: PrimaryListing, service: PrimaryServiceObject, view: DiscoveryView): Promise<boolean> {
    const slice = await this.slices.get(this.name);
    if (listing.kind === 'serving') return this.listPrimary(listing, service, slice, view);
    if (!slice?.endpoints?.length) return true;
    const change = { metadata: { annotations: annotationsOf(listing.record) }, endpoints: [] };
    return (await mayWrite(listing, slice, view)) && this.slices.patch(slice.metadata, change);
  }

  private async listPrimary(
    listing: PrimaryListing & { kind: 'serving' },
    service: PrimaryServiceObject,
    slice: EndpointSlice | null,
    view: DiscoveryView,
  ): Promise<boolean> {
    const { record, primary } = listing;
    const pod = await this.podOf(primary);
    const addresses = await endpointAddresses(primary.host, pod, service.spec.ipFamilies);
    const { ports } = service.spec;
    const port = {
      name: 'redis',
      ...(ports.find(({ name }) => name === 'redis') ?? ports[0]),
      port: primary.redisPort,
    };
    const isCurrent = slice && this.isCurrent(slice, service, record) && listsOnly(slice, addresses, port);
    // A service mesh takes the endpoint's identity from the pod that it refers to.
    if (isCurrent && (!pod || slice.endpoints?.[0]?.targetRef?.uid === pod.metadata.uid)) return true;
    if (!(await mayWrite(listing, slice, view))) return false;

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

  /** The pod only adds detail to the endpoint, so the slice is written even without permission to read pods. */
  private async podOf(primary: MemberEntry): Promise<MemberPod | null> {
    try {
      return await this.pods.podOf(primary.name);
    } catch (error) {
      if (error instanceof SetupError) return null;
      throw error;
    }
  }

  private isCurrent({ metadata }: EndpointSlice, service: PrimaryServiceObject, record: GroupRecord): boolean {
    return (
      metadata.labels[SERVICE_LABEL] === this.name &&
      metadata.ownerReferences[0]?.uid === service.metadata.uid &&
      Object.entries(annotationsOf(record)).every(([key, value]) => metadata.annotations[key] === value)
    );
  }

  private metadataOf(service: PrimaryServiceObject, record: GroupRecord): object {
    const { name, group } = this;
    return {
      name,
      labels: {
        [SERVICE_LABEL]: name,
        [MANAGED_BY_LABEL]: MANAGED_BY_AGENTS,
        [GROUP_LABEL]: group,
      },
      annotations: annotationsOf(record),
      ownerReferences: [{ apiVersion: 'v1', kind: 'Service', name, uid: service.metadata.uid }],
    };
  }

  private endpointOf(address: string, pod: MemberPod | null): object {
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
  return { [GROUP_ID_ANNOTATION]: groupId, [EPOCH_ANNOTATION]: String(epoch) };
}

function listsOnly(slice: EndpointSlice, addresses: readonly string[], port: { name: string; port: number }): boolean {
  const [endpoint, ...others] = slice.endpoints ?? [];
  const [address = '', ...more] = endpoint?.addresses ?? [];
  const hasPort = slice.ports?.some((listed) => listed.name === port.name && listed.port === port.port) ?? false;
  return hasPort && others.length + more.length === 0 && addresses.includes(address) && !!endpoint?.conditions.ready;
}

/**
 * Call this after reading the slice. The write is conditional on that reading, so a member that stalls in between
 * overwrites nothing. A primary of a later epoch may replace the slice at once. In any other case the slice may come
 * from a member that knows more, or be left from an earlier group of this name, and the stored record tells which.
 */
async function mayWrite(listing: PrimaryListing, slice: EndpointSlice | null, view: DiscoveryView): Promise<boolean> {
  const { record } = listing;
  const { [GROUP_ID_ANNOTATION]: groupId, [EPOCH_ANNOTATION]: epoch } = slice?.metadata.annotations ?? {};
  const isLaterEpoch = listing.kind === 'serving' && groupId === record.groupId && Number(epoch) < record.epoch;
  if (!isLaterEpoch && !(await view.confirm(record))) return false;
  const now = view.primaryListing();
  return now?.kind === listing.kind && now.record.epoch === record.epoch;
}
