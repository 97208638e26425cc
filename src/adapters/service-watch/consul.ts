import type { Endpoint } from '../../core/model/redis.ts';
import type { ApiReply } from '../api-client/connections.ts';
import { ConsulClient } from '../consul/client.ts';
import { consulIndexOf, healthSchema } from '../consul/replies.ts';
import type { EndpointSource } from './watch.ts';

/** The instances of a service whose checks all pass. */
export function openSource(store: string, service: string, tag: string | undefined): EndpointSource {
  const client = new ConsulClient(store.trim(), process.env);
  const query = { service, tag, passing: true };

  function endpointsOf(reply: ApiReply): Endpoint[] {
    const found = healthSchema.safeParse(reply.body);
    // From 1.11 on, Consul says when it has left out what the token may not see.
    const isFiltered = reply.headers['x-consul-results-filtered-by-acls'] === 'true' && found.data?.length === 0;
    if (reply.status !== 200 || !found.success || isFiltered) {
      const rules = `service "${service}" { policy = "read" } node_prefix "" { policy = "read" }`;
      throw client.refusal(isFiltered ? { ...reply, status: 403 } : reply, `read the service ${service}`, rules);
    }
    return found.data.map(({ Node, Service }) => ({ host: Service.Address || Node.Address, port: Service.Port }));
  }

  return {
    async watchRound(report, signal) {
      const reply = await client.serviceHealth(query);
      report(endpointsOf(reply));
      report(endpointsOf(await client.serviceHealth(query, { index: consulIndexOf(reply), signal })));
    },
    close: () => client.close(),
  };
}
