import { ConsulClient } from '../../../adapters/consul/client.ts';
import type { Publisher } from '../publication.ts';
import { ConsulCatalog } from './catalog.ts';
import { PrimaryService, ReplicaService } from './services.ts';

export function openPublisher(store: string, group: string): Publisher {
  const client = new ConsulClient(store.trim(), process.env);
  const catalog = new ConsulCatalog(client, group);
  return {
    publications: [new PrimaryService(catalog, group), new ReplicaService(catalog, group)],
    close: () => client.close(),
  };
}
