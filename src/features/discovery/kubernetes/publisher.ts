import type { FeatureContext } from '../../feature.ts';
import { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import type { Publisher } from '../publication.ts';
import { PodAnnotations } from './annotations.ts';
import { FailoverEvents } from './events.ts';
import { PodLabels } from './pods.ts';
import { PrimarySlice } from './slice.ts';

export async function openPublisher(context: FeatureContext): Promise<Publisher> {
  const { group, namespace } = context.settings;
  const client = await KubernetesClient.open(process.env, namespace);
  const pods = new PodLabels(client, group, new PodAnnotations(context));
  return {
    publications: [new PrimarySlice(client, group, pods), pods, new FailoverEvents(client, group)],
    close: () => client.close(),
  };
}
