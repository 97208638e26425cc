import { existsSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { UserError } from '../../base/errors.ts';
import { readCredentialFile, readTokenFile, variable } from '../api-client/credential-files.ts';

const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Where the API server is, and how to be known to it. */
export interface KubernetesAccess {
  readonly url: URL;
  readonly namespace: string | undefined;
  /** The name of the kubeconfig's context, by which people know a cluster. */
  readonly context?: string;
  /** The headers and TLS options as they are now. It has an agent only where a proxy needs its own. */
  credentials(): Promise<RequestOptions>;
}

/** KUBECONFIG, else the pod's service account, else ~/.kube/config. There is no guess beyond those. */
export async function findAccess(
  env: NodeJS.ProcessEnv,
  accountDir: string = SERVICE_ACCOUNT_DIR,
): Promise<KubernetesAccess> {
  const named = variable(env, 'KUBECONFIG');
  const host = variable(env, 'KUBERNETES_SERVICE_HOST');
  if (named === undefined && host !== undefined) {
    return podAccess(host, variable(env, 'KUBERNETES_SERVICE_PORT') ?? '443', accountDir);
  }

  const wanted = named?.split(delimiter) ?? [join(variable(env, 'HOME') ?? homedir(), '.kube', 'config')];
  const files = wanted.filter((file) => existsSync(file));
  if (files.length === 0) {
    throw new UserError(
      `There is no kubeconfig at ${wanted.join(' or ')}${named ? '' : ', and this is not a pod'}.`,
      'Set KUBECONFIG to a kubeconfig file, or, for an agent, choose another store with AUTOPILOT_STORE.',
    );
  }
  // An agent in a pod never pays for loading this.
  const { kubeconfigAccess } = await import('./kubeconfig.ts');
  const access = await kubeconfigAccess(files);
  return { ...access, namespace: access.namespace ?? (host && podNamespace(accountDir)) };
}

function podAccess(host: string, port: string, accountDir: string): KubernetesAccess {
  const url = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  if (!URL.canParse(url)) {
    throw new UserError(
      `KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT make ${url}, which is not an address.`,
      'Leave both as Kubernetes sets them.',
    );
  }
  const source = 'that the pod has automountServiceAccountToken: true';
  const read = (): RequestOptions => ({
    headers: { authorization: `Bearer ${readTokenFile(join(accountDir, 'token'), source)}` },
    ca: readCredentialFile(join(accountDir, 'ca.crt'), source),
  });
  // A missing mount is told at the start, and not at the first call.
  read();
  return { url: new URL(url), namespace: podNamespace(accountDir), credentials: async () => read() };
}

function podNamespace(accountDir: string): string | undefined {
  const file = join(accountDir, 'namespace');
  return existsSync(file) ? readCredentialFile(file, "the pod's service account") : undefined;
}
