import type { FeatureContext, StartFeature } from '../feature.ts';
import { storeKindOf } from '../../config/store-kind.ts';
import { Keeper, type Publisher } from './keeper.ts';

/** Tells clients where the primary and the replicas are, by the store's own means of discovery. */
export const startDiscovery: StartFeature = async (context) => {
  const publisher = await publisherFor(context);
  const keepers = publisher?.duties.map((duty) => new Keeper(duty, context)) ?? [];
  context.onStatus((status) => keepers.forEach((keeper) => keeper.wake(status)));
  return {
    async stop() {
      await Promise.all(keepers.map((keeper) => keeper.stop()));
      publisher?.close();
    },
  };
};

/** A publisher has connections of its own, so that it never takes the one that an election counts on. */
async function publisherFor(context: FeatureContext): Promise<Publisher | null> {
  const { discovery, store = '', group } = context.settings;
  const kind = discovery ? storeKindOf(store) : null;
  if (kind === 'kubernetes') return (await import('./kubernetes/publisher.ts')).openPublisher(context);
  if (kind === 'consul') return (await import('./consul/publisher.ts')).openPublisher(store, group);
  return null;
}
