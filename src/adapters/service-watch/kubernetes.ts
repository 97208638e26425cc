import * as z from 'zod';
import type { Endpoint } from '../../core/model/redis.ts';
import type { ApiReply } from '../api-client/connections.ts';
import { KubernetesClient } from '../kubernetes/client.ts';
import type { EndpointSource } from './watch.ts';
import { SERVICE_LABEL, sliceSchema, type Slice } from '../../features/discovery/kubernetes/slice.ts';

const GONE = 410;

const listSchema = z.object({
  kind: z.literal('EndpointSliceList'),
  metadata: z.object({ resourceVersion: z.string() }),
  items: z.array(sliceSchema),
});

const eventSchema = z.union([
  z.object({ type: z.enum(['ADDED', 'MODIFIED', 'DELETED']), object: sliceSchema }),
  z.object({ type: z.literal('ERROR'), object: z.looseObject({ code: z.number() }) }),
]);

/** The ready endpoints in all of a Service's slices. */
export async function openSource(namespace: string | undefined, service: string): Promise<EndpointSource> {
  const client = await KubernetesClient.open(process.env, namespace);
  const path = `/apis/discovery.k8s.io/v1/namespaces/${client.namespace}/endpointslices`;
  const labelSelector = `${SERVICE_LABEL}=${service}`;
  const refusal = (reply: ApiReply): Error =>
    client.refusal(reply, `watch the Service ${service}`, 'list and watch on endpointslices.discovery.k8s.io');

  return {
    async follow(report, signal) {
      const listed = await client.call({ method: 'GET', path: `${path}?${new URLSearchParams({ labelSelector })}` });
      const list = listSchema.safeParse(listed.body).data;
      if (!list) throw refusal(listed);
      const slices = new Map(list.items.map((slice) => [slice.metadata.name, endpointsOf(slice)]));
      report([...slices.values()].flat());

      const onEvent = (body: unknown): void => {
        const event = eventSchema.safeParse(body).data;
        if (!event || event.type === 'ERROR') {
          if (event?.object.code === GONE) return;
          throw refusal({ status: event?.object.code ?? 200, headers: {}, body: event?.object ?? body });
        }
        if (event.type === 'DELETED') slices.delete(event.object.metadata.name);
        else slices.set(event.object.metadata.name, endpointsOf(event.object));
        report([...slices.values()].flat());
      };
      const ended = await client.watch(path, { labelSelector, ...list.metadata }, onEvent, signal);
      if (ended.status !== 200 && ended.status !== GONE) throw refusal(ended);
    },
    close: () => client.close(),
  };
}

/** An endpoint that does not say whether it is ready is. Of several ports, the first by name, as their order is not kept. */
function endpointsOf({ endpoints, ports }: Slice): Endpoint[] {
  const [first] = [...(ports ?? [])].sort((a, b) => (a.name ?? '').localeCompare(b.name ?? ''));
  return (endpoints ?? [])
    .filter(({ conditions }) => conditions.ready !== false)
    .flatMap(({ addresses }) => addresses.slice(0, 1).map((host) => ({ host, port: first?.port ?? 0 })));
}
