import * as z from 'zod';
import type { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import { routingOf, type PrimaryServiceObject } from '../../../adapters/kubernetes/primary-service.ts';
import { SERVICE_LABEL, sliceSchema, type EndpointSlice } from '../../../adapters/kubernetes/schemas.ts';
import { SetupError } from '../errors.ts';
import { NamespacedResource } from './resource.ts';
import { MANAGED_BY_AGENTS, MANAGED_BY_LABEL } from './slice.ts';

const MANAGED_BY_KUBERNETES = 'endpointslice-controller.k8s.io';

/**
 * Deletes what the other routing has left on the primary's Service, which would lead to a former primary for ever.
 * Kubernetes keeps the agents' slice when the Service gains a selector, and keeps its own when the Service loses it.
 */
export class Leftovers {
  private readonly slices: NamespacedResource<EndpointSlice>;
  private readonly endpoints: NamespacedResource<unknown>;
  /** Only a change of the Service leaves something behind. So one look is enough for each version and epoch. */
  private checked = '';

  constructor(
    private readonly client: KubernetesClient,
    private readonly name: string,
  ) {
    this.slices = new NamespacedResource(client, 'discovery.k8s.io/v1', 'endpointslices', sliceSchema);
    this.endpoints = new NamespacedResource(client, 'v1', 'endpoints', z.unknown());
  }

  /** Gives false after it has deleted something, so that the next pass makes sure. */
  async remove(service: PrimaryServiceObject, epoch: number): Promise<boolean> {
    const key = `${service.metadata.resourceVersion} ${epoch}`;
    if (key === this.checked) return true;
    const hasSelector = routingOf(service) === 'label';
    const found = await this.find(hasSelector);
    if (found.length === 0) {
      this.checked = key;
      return true;
    }
    try {
      // Kubernetes mirrors the Endpoints of a Service without a selector into one more slice, which goes with them.
      if (!hasSelector) await this.endpoints.delete({ name: this.name });
      for (const { metadata } of found) await this.slices.delete(metadata);
      return false;
    } catch (error) {
      if (!(error instanceof SetupError)) throw error;
      const slices = found.map(({ metadata }) => `endpointslice/${metadata.name}`);
      const objects = hasSelector ? slices : [`endpoints/${this.name}`, ...slices];
      throw new SetupError('denied', {
        message:
          'It still has endpoints from its earlier routing, which do not move and which the agents may not delete.',
        remedy: `Run \`kubectl -n ${this.client.namespace} delete ${objects.join(' ')}\`.`,
      });
    }
  }

  /** A group that has only ever had one routing needs no right to look. */
  private async find(hasSelector: boolean): Promise<EndpointSlice[]> {
    try {
      if (!hasSelector) {
        return await this.slices.list(`${SERVICE_LABEL}=${this.name},${MANAGED_BY_LABEL}=${MANAGED_BY_KUBERNETES}`);
      }
      const slice = await this.slices.get(this.name);
      return slice?.metadata.labels[MANAGED_BY_LABEL] === MANAGED_BY_AGENTS ? [slice] : [];
    } catch (error) {
      if (error instanceof SetupError) return [];
      throw error;
    }
  }
}
