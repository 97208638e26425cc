import { existsSync } from 'node:fs';
import type { RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { UserError } from '../../base/errors.ts';
import { readCredentialFile, readTokenFile, variable } from '../api-client/credential-files.ts';

const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

/** Where the API server is, and how to authenticate to it. */
export interface KubernetesAccess {
  readonly url: URL;
  readonly namespace: string | undefined;
  /** The kubeconfig's context. A pod's service account has none. */
  readonly contextName?: string;
  /** Reads the present headers and TLS options. They include an HTTP agent only if the kubeconfig names a proxy. */
  credentials(): Promise<RequestOptions>;
}

/** Uses KUBECONFIG, else the pod's service account, else ~/.kube/config. Unlike kubectl, it never tries localhost. */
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
  // Loaded only here, so that an agent that uses its pod's service account saves the memory.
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
  // Throws for a missing mount, so that the user hears of it at the start and not at the first call.
  read();
  return { url: new URL(url), namespace: podNamespace(accountDir), credentials: async () => read() };
}

function podNamespace(accountDir: string): string | undefined {
  const file = join(accountDir, 'namespace');
  return existsSync(file) ? readCredentialFile(file, "the pod's service account") : undefined;
}
