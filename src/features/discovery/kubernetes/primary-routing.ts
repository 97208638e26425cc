import type { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import { ROLE_LABEL } from '../../../adapters/kubernetes/labels.ts';
import {
  PRIMARY_SERVICE_OPT_OUT,
  PRIMARY_SERVICE_REMEDY,
  primaryServiceName,
  routingOf,
  serviceSchema,
  type PrimaryServiceObject,
} from '../../../adapters/kubernetes/primary-service.ts';
import { SetupError } from '../errors.ts';
import type { Demand, PrimaryPublication } from '../publication.ts';
import type { DiscoveryView, PrimaryListing } from '../view.ts';
import { Leftovers } from './leftovers.ts';
import { includes, type PodLabels } from './pods.ts';
import { NamespacedResource } from './resource.ts';
import { PrimarySlice } from './slice.ts';

/**
 * Makes the primary's Service lead to the primary. The Service itself says how: without a selector by an EndpointSlice
 * that the agents write, and with one by the label that they move. So a change of routing needs no restart.
 */
export class PrimaryRouting implements PrimaryPublication {
  readonly subject: string;
  readonly optOut = PRIMARY_SERVICE_OPT_OUT;
  demand: Demand = 'unknown';
  private readonly name: string;
  private readonly services: NamespacedResource<PrimaryServiceObject>;
  private readonly slice: PrimarySlice;
  private readonly leftovers: Leftovers;

  constructor(
    client: KubernetesClient,
    group: string,
    private readonly pods: PodLabels,
  ) {
    this.name = primaryServiceName(group);
    this.subject = `the Service ${client.namespace}/${this.name}`;
    this.services = new NamespacedResource(client, 'v1', 'services', serviceSchema);
    this.slice = new PrimarySlice(client, group, pods);
    this.leftovers = new Leftovers(client, this.name);
  }

  async reconcile(view: DiscoveryView): Promise<boolean> {
    const listing = view.primaryListing();
    if (!listing) return true;
    const service = await this.readService();
    const routing = routingOf(service);
    if (!routing) {
      throw new SetupError('missing', {
        message: `Its selector lacks ${ROLE_LABEL}=primary.`,
        remedy: PRIMARY_SERVICE_REMEDY,
      });
    }
    const done = await (routing === 'label'
      ? this.routeByLabel(listing, service, view)
      : this.slice.reconcile(listing, service, view));
    return done && this.leftovers.remove(service, listing.record.epoch);
  }

  /** Whoever wants the listing makes the Service, and lets the agents read it. */
  private async readService(): Promise<PrimaryServiceObject> {
    try {
      const service = await this.services.get(this.name);
      if (!service)
        throw new SetupError('missing', { message: 'There is no such Service.', remedy: PRIMARY_SERVICE_REMEDY });
      this.demand = 'wanted';
      return service;
    } catch (error) {
      if (error instanceof SetupError && this.demand === 'unknown') this.demand = 'unwanted';
      throw error;
    }
  }

  /** A vacancy needs nothing here: `PodLabels` withdraws a primary that has gone, with either routing. */
  private async routeByLabel(
    listing: PrimaryListing,
    { spec: { selector } }: PrimaryServiceObject,
    view: DiscoveryView,
  ): Promise<boolean> {
    if (listing.kind === 'vacant') return true;
    const pod = await this.pods.labelPrimary(listing.record, listing.primary.name, view);
    if (!pod) return false;
    if (includes({ ...pod.metadata.labels, [ROLE_LABEL]: 'primary' }, selector)) return true;
    throw new SetupError('missing', {
      message: `Its selector does not match the pod ${pod.metadata.name}.`,
      remedy: `Beside ${ROLE_LABEL}, select only by labels that every member's pod has.`,
    });
  }
}
