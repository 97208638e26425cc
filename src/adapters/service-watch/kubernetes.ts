import * as z from 'zod';
import type { Endpoint } from '../../core/model/redis.ts';
import type { ApiReply } from '../api-client/connections.ts';
import { KubernetesClient, type WatchEvent } from '../kubernetes/client.ts';
import { SERVICE_LABEL, sliceSchema, type EndpointSlice } from '../kubernetes/schemas.ts';
import type { EndpointSource } from './watch.ts';

const listSchema = z.object({
  kind: z.literal('EndpointSliceList'),
  metadata: z.object({ resourceVersion: z.string() }),
  items: z.array(sliceSchema),
});

/** The ready endpoints in all of a Service's slices. */
export async function openSource(namespace: string | undefined, service: string): Promise<EndpointSource> {
  const client = await KubernetesClient.open(process.env, namespace);
  const path = `/apis/discovery.k8s.io/v1/namespaces/${client.namespace}/endpointslices`;
  const labelSelector = `${SERVICE_LABEL}=${service}`;
  const refusal = (reply: ApiReply): Error =>
    client.refusal(reply, `watch the Service ${service}`, 'list and watch on endpointslices.discovery.k8s.io');

  return {
    async watchRound(report, signal) {
      const listed = await client.call({ method: 'GET', path: `${path}?${new URLSearchParams({ labelSelector })}` });
      const list = listSchema.safeParse(listed.body).data;
      if (!list) throw refusal(listed);
      const slices = new Map(list.items.map((slice) => [slice.metadata.name, endpointsOf(slice)]));
      report([...slices.values()].flat());

      const onEvent = ({ type, object }: WatchEvent<EndpointSlice>): void => {
        if (type === 'DELETED') slices.delete(object.metadata.name);
        else slices.set(object.metadata.name, endpointsOf(object));
        report([...slices.values()].flat());
      };
      const failure = await client.watch(path, { labelSelector, ...list.metadata }, sliceSchema, onEvent, signal);
      if (failure) throw refusal(failure);
    },
    close: () => client.close(),
  };
}

/**
 * An endpoint without a `ready` condition counts as ready. Of several ports, the first by name is used, because
 * Kubernetes does not keep their order.
 */
function endpointsOf({ endpoints, ports }: EndpointSlice): Endpoint[] {
  const [first] = [...(ports ?? [])].sort((a, b) => (a.name ?? '').localeCompare(b.name ?? ''));
  return (endpoints ?? [])
    .filter(({ conditions }) => conditions.ready !== false)
    .flatMap(({ addresses }) => addresses.slice(0, 1).map((host) => ({ host, port: first?.port ?? 0 })));
}
