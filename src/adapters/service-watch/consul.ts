import type { Endpoint } from '../../core/model/redis.ts';
import { WATCH_WAIT_SECONDS, type ApiReply } from '../api-client/connections.ts';
import { ConsulClient } from '../consul/client.ts';
import { indexOf } from '../store/consul/store.ts';
import type { EndpointSource } from './watch.ts';
import { healthSchema } from '../../features/discovery/consul/catalog.ts';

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
    async follow(report, signal) {
      const reply = await client.call((api) => api.health.service(query));
      report(endpointsOf(reply));
      const blocking = { ...query, index: indexOf(reply), wait: `${WATCH_WAIT_SECONDS}s` };
      report(endpointsOf(await client.watch((api) => api.health.service(blocking), signal)));
    },
    close: () => client.close(),
  };
}
