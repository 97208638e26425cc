import type { FeatureContext } from '../../feature.ts';
import { KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import type { Publisher } from '../publication.ts';
import { PodAnnotations } from './annotations.ts';
import { FailoverEvents } from './events.ts';
import { PodLabels } from './pods.ts';
import { PrimaryRouting } from './primary-routing.ts';

export async function openPublisher(context: FeatureContext): Promise<Publisher> {
  const { group, namespace } = context.settings;
  const client = await KubernetesClient.open(process.env, namespace);
  const pods = new PodLabels(client, group, new PodAnnotations(context));
  return {
    publications: [new PrimaryRouting(client, group, pods), pods, new FailoverEvents(client, group)],
    hurryWhile: (isUrgent) => client.hurryWhile(isUrgent),
    close: () => client.close(),
  };
}
