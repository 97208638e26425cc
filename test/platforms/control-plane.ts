// A real API server with Kubernetes's own controllers, and no kubelet: the lab's hosts stand in for the pods' processes.
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll } from 'vitest';
import { Daemon } from '../../src/tools/lab/servers/daemon.ts';
import { startKubernetes } from '../../src/tools/lab/servers/kubernetes.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { helmIn, outputOf } from '../support/commands.ts';
import { findProgram } from '../support/programs.ts';

export const ROOT = join(import.meta.dirname, '../..');

const CONTROLLERS =
  'clusterrole-aggregation,statefulset,disruption,endpoint,endpointslice,endpointslicemirroring,pvc-protection';

/** Call it once in a test file. What it gives can be used inside that file's tests, and as a scenario's `store`. */
export function useControlPlane() {
  const dir = mkdtempSync(join(tmpdir(), 'autopilot-platforms-'));
  const daemons = [];
  let server;

  const send = async (method, path, body, options) =>
    JSON.parse(await server.admin(method, path, { body, ...options }));
  const plane = {
    get host() {
      return server.host;
    },
    get port() {
      return server.port;
    },
    env: (via) => server.env(via),
    get: (path) => send('GET', path),
    items: async (path) => (await plane.get(path)).items,
    create: (path, body) => send('POST', path, body),
    patch: (path, body) => send('PATCH', path, body, { contentType: 'application/merge-patch+json' }),
    delete: (path) => send('DELETE', path),

    /** The variables with which a program acts as this service account. `base` has a kubeconfig that names the server. */
    async envAs(namespace, account, base = server.env()) {
      const accountPath = `/api/v1/namespaces/${namespace}/serviceaccounts/${account}`;
      const { status } = await plane.create(`${accountPath}/token`, { spec: {} });
      const kubeconfig = JSON.parse(readFileSync(base.KUBECONFIG, 'utf8'));
      kubeconfig.users[0].user = { token: status.token };
      kubeconfig.contexts[0].context.namespace = namespace;
      const file = join(dir, `${namespace}-${account}.kubeconfig`);
      writeFileSync(file, JSON.stringify(kubeconfig), { mode: 0o600 });
      return { KUBECONFIG: file };
    },

    /** Helm and kubectl act as the cluster's administrator, unless `env` says otherwise. */
    helmIn: (namespace, env = server.adminEnv()) => helmIn(namespace, { HOME: dir, ...env }),
    kubectl: async (args, input?) =>
      outputOf(await findProgram('kubectl'), args, { HOME: dir, ...server.adminEnv() }, input),
    apply: (yaml) => plane.kubectl(['create', '--validate=false', '-f', '-'], yaml),

    async startControllers(names) {
      const args = [
        `--kubeconfig=${server.adminEnv().KUBECONFIG}`,
        `--controllers=${names}`,
        ...['--leader-elect=false', '--secure-port=0', '--feature-gates=WatchListClient=false'],
      ];
      const daemon = new Daemon(await findProgram('kube-controller-manager'), args, dir);
      daemons.push(daemon);
      await daemon.start(async () => {});
    },
  };

  beforeAll(async () => {
    server = await startKubernetes({ dir });
    await plane.startControllers(CONTROLLERS);
    const adminRole = () => plane.get('/apis/rbac.authorization.k8s.io/v1/clusterroles/admin');
    await waitFor('the role admin to be aggregated', async () =>
      (await adminRole()).rules?.some(({ resources }) => resources.includes('endpointslices')),
    );
  }, 120_000);
  afterAll(async () => {
    await Promise.all([...daemons, server].map((each) => each?.stop()));
    rmSync(dir, { recursive: true, force: true });
  });
  return plane;
}
