import { KubernetesClient } from '../../src/adapters/kubernetes/client.ts';
import { sharedStore } from '../support/shared.ts';

const NAMESPACES = '/api/v1/namespaces';

/** An administrator's view of one group's objects on the shared API server. */
export async function clusterOf(group) {
  const store = await sharedStore('kubernetes');
  const client = await KubernetesClient.open(await store.adminEnv());
  const core = `${NAMESPACES}/${client.namespace}`;
  const slices = `/apis/discovery.k8s.io/v1/namespaces/${client.namespace}/endpointslices`;
  const name = `${group}-primary`;

  async function call(method, path, body) {
    const reply = await client.call({ method, path, body });
    if (reply.status === 404 && method === 'GET') return null;
    if (reply.status >= 300) throw new Error(`${method} ${path}: ${JSON.stringify(reply.body)}`);
    return reply.body;
  }
  const slice = () => call('GET', `${slices}/${name}`);
  const pod = (member) => call('GET', `${core}/pods/${member}`);

  return {
    client,
    call,
    slices,
    slice,
    pod,
    addService: (spec) =>
      call('POST', `${core}/services`, {
        metadata: { name },
        spec: { ports: [{ name: 'redis', port: 6379 }], ...spec },
      }),
    deleteService: () => call('DELETE', `${core}/services/${name}`),
    deleteSlice: () => call('DELETE', `${slices}/${name}`),
    async addPod(member, ips, labels = { 'redis-autopilot/group': group }) {
      const spec = { nodeName: 'node', containers: [{ name: 'redis', image: 'redis' }] };
      await call('POST', `${core}/pods`, { metadata: { name: member, labels }, spec });
      const status = { podIP: ips[0], podIPs: ips.map((ip) => ({ ip })) };
      await call('PATCH', `${core}/pods/${member}/status`, { status });
    },
    async listed() {
      const found = await slice();
      return found && (found.endpoints ?? []).map(({ addresses }) => `${addresses}:${found.ports[0].port}`);
    },
    async labels(member) {
      const { labels } = (await pod(member)).metadata;
      return `${labels['redis-autopilot/role']} ${labels['redis-autopilot/readable']}`;
    },
    events: async () => (await call('GET', `${core}/events?fieldSelector=involvedObject.name=${group}`)).items,
  };
}

/** Gives each host a pod. Pods' names are unique in a namespace, which the tests share. */
export async function inPods(group, ipsOf = (host) => [host.host]) {
  const cluster = await clusterOf(group.name);
  for (const [index, host] of group.hosts.entries()) {
    host.name = host.env.AUTOPILOT_NAME = `${group.name}-${index}`;
    await cluster.addPod(host.name, ipsOf(host, index));
  }
  return cluster;
}
