import type { FeatureContext } from '../../feature.ts';
import { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import type { Publisher } from '../keeper.ts';
import { Annotations } from './annotations.ts';
import { Events } from './events.ts';
import { Pods } from './pods.ts';
import { PrimarySlice } from './slice.ts';

export async function openPublisher(context: FeatureContext): Promise<Publisher> {
  const { group, namespace } = context.settings;
  const client = await KubernetesClient.open(process.env, namespace);
  const pods = new Pods(client, group, new Annotations(context));
  return {
    duties: [new PrimarySlice(client, group, pods), pods, new Events(client, group)],
    close: () => client.close(),
  };
}
