import type { FeatureContext, StartFeature } from '../feature.ts';
import { storeKindOf } from '../../config/store-kind.ts';
import { PublicationLoop } from './publication-loop.ts';
import type { Publisher } from './publication.ts';

/** Tells clients where the primary and the replicas are, through the service discovery of Kubernetes or Consul. */
export const startDiscovery: StartFeature = async (context) => {
  const publisher = await publisherFor(context);
  const loops = publisher?.publications.map((publication) => new PublicationLoop(publication, context)) ?? [];
  const isPrimaryPending = (): boolean => loops.some((loop) => loop.isPrimaryPending());
  publisher?.hurryWhile?.(isPrimaryPending);
  // A change of the listing may first confirm the record, over the store's own connection.
  context.store.hurryWhile?.(isPrimaryPending);
  context.onStatus((status) => loops.forEach((loop) => loop.onStatus(status)));
  return {
    async stop() {
      await Promise.all(loops.map((loop) => loop.stop()));
      publisher?.close();
    },
  };
};

/** A publisher has connections of its own, so that it never occupies the open connection that an election needs. */
async function publisherFor(context: FeatureContext): Promise<Publisher | null> {
  const { discovery, store = '', group } = context.settings;
  const kind = discovery ? storeKindOf(store) : null;
  if (kind === 'kubernetes') return (await import('./kubernetes/publisher.ts')).openPublisher(context);
  if (kind === 'consul') return (await import('./consul/publisher.ts')).openPublisher(store, group);
  return null;
}
