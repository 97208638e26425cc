import { join } from 'node:path';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { ROOT } from './control-plane.ts';

/** One release of the chart, in a namespace of the same name, with one node of that name too. */
export async function releaseOf(plane, name, namespaceLabels = {}) {
  const core = `/api/v1/namespaces/${name}`;
  await plane.create('/api/v1/namespaces', { metadata: { name, labels: namespaceLabels } });
  await plane.create('/api/v1/nodes', { metadata: { name } });

  const release = {
    core,
    pod: (pod) => waitFor(`the pod ${pod}`, () => plane.get(`${core}/pods/${pod}`)),
    async helm(values, env?) {
      const helm = await plane.helmIn(name, env);
      const chart = join(ROOT, 'charts/redis-autopilot');
      return helm(['upgrade', '--install', name, chart, '--disable-openapi-validation'], values);
    },

    /** Does the scheduler's and the kubelet's part. */
    async place(pod, address, isReady = false) {
      await release.pod(pod);
      await plane.create(`${core}/pods/${pod}/binding`, { metadata: { name: pod }, target: { name } });
      const conditions = [{ type: 'Ready', status: isReady ? 'True' : 'False' }];
      const status = { phase: 'Running', podIP: address, podIPs: [{ ip: address }], conditions };
      await plane.patch(`${core}/pods/${pod}/status`, { status });
    },

    /** Makes the group's hosts the release's pods, with the rights of their service account. No pod is ever ready. */
    async host(group) {
      const { spec } = await release.pod(`${name}-0`);
      const env = await plane.envAs(name, spec.serviceAccountName, group.env);
      for (const [index, host] of group.hosts.entries()) {
        host.name = host.env.AUTOPILOT_NAME = `${name}-${index}`;
        Object.assign(host.env, env);
        await release.place(host.name, host.host);
      }
      Object.assign(group.env, env);
    },

    slices: () =>
      plane.items(
        `/apis/discovery.k8s.io/v1/namespaces/${name}/endpointslices?labelSelector=kubernetes.io/service-name=${name}-primary`,
      ),
    /** Where kube-proxy would send the clients of the primary's Service: one address for each ready endpoint. */
    async routed() {
      const endpoints = (await release.slices()).flatMap((slice) => slice.endpoints ?? []);
      return endpoints.filter(({ conditions }) => conditions.ready).map(({ addresses }) => addresses[0]);
    },
  };
  return release;
}

export async function doctorOf(host) {
  const { findings } = JSON.parse((await host.cli(['doctor', '--json'])).stdout);
  return findings
    .map(({ level, check, message, remedy }) => `${level} ${check}: ${message} ${remedy ?? ''}`)
    .join('\n');
}
