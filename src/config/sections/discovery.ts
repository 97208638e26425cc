import { boolean } from '../kinds.ts';
import { setting } from '../setting.ts';

export const discoverySettings = {
  discovery: setting('discovery', boolean, 'Publish the primary and the replicas in Kubernetes or Consul.', {
    default: 'true',
  }),
};
