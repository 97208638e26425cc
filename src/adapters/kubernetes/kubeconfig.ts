import type { RequestOptions } from 'node:https';
import { dirname, resolve } from 'node:path';
import { newClusters, newContexts, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import type { Cluster, Context, KubeConfig, User } from '@kubernetes/client-node';
import { parse, YAMLError } from 'yaml';
import * as z from 'zod';
import { describeError, UserError } from '../../base/errors.ts';
import { excerpt } from '../api-client/connections.ts';
import { checkToken, readCredentialFile, readTokenFile } from '../api-client/credential-files.ts';
import type { KubernetesAccess } from './access.ts';

const REMEDY = 'Mend it until "kubectl get leases" works with it.';

// The package checks the rest, but does not know kubectl's `tokenFile`.
const documentSchema = z.looseObject({
  'current-context': z.string().nullish(),
  users: z.array(z.looseObject({ user: z.looseObject({ tokenFile: z.string().optional() }).nullish() })).nullish(),
});

interface Part {
  readonly current: string | null | undefined;
  readonly contexts: readonly Context[];
  readonly clusters: readonly Cluster[];
  readonly users: readonly (User & { readonly tokenFile: string | undefined })[];
}

interface Selection {
  readonly context: Context;
  readonly cluster: Cluster;
  readonly user: Part['users'][number] | undefined;
  /** Kept because it caches a plugin's token. */
  config?: Promise<KubeConfig>;
}

/** The context, server and namespace stay as they were at the start. The credentials follow the files. */
export async function kubeconfigAccess(files: readonly string[]): Promise<KubernetesAccess> {
  const where = `The kubeconfig ${files.join(', ')}`;
  const readAll = (): string[] => files.map((file) => readCredentialFile(file, 'KUBECONFIG'));
  let texts = readAll();
  let selection = select(files, texts);
  if (!selection) {
    throw new UserError(`${where} has no current context with a cluster.`, 'Choose one: kubectl config use-context.');
  }
  const { name, namespace } = selection.context;
  const { server } = selection.cluster;
  if (!/^https?:\/\//i.test(server) || !URL.canParse(server)) {
    throw new UserError(`${where} has a server that is not a URL.`, REMEDY);
  }
  // On a busy machine, loading it would use up the first request's time.
  if (needsPackage(selection)) await loadPackage();

  async function credentials(): Promise<RequestOptions> {
    const fresh = readAll();
    if (fresh.some((text, index) => text !== texts[index])) [selection, texts] = [select(files, fresh, name), fresh];
    // Another cluster's credentials must not be sent to this one.
    if (selection?.cluster.server !== server) {
      throw new UserError(`${where} no longer leads to ${server}.`, 'Put that back, or restart to use the new server.');
    }
    const { user } = selection;
    const token = user?.tokenFile ? readTokenFile(user.tokenFile, "the kubeconfig's tokenFile") : user?.token?.trim();
    const options = needsPackage(selection) ? await packageOptions(selection, where) : tlsOptions(selection);
    if (token) options.headers = { ...options.headers, Authorization: `Bearer ${checkToken(token, 'the kubeconfig')}` };
    return options;
  }

  return { url: new URL(server), namespace, credentials };
}

function tlsOptions({ cluster, user }: Selection): RequestOptions {
  const pem = (file?: string, base64?: string): string | undefined =>
    file ? readCredentialFile(file, 'the kubeconfig') : Buffer.from(base64 ?? '', 'base64').toString() || undefined;
  return {
    ca: pem(cluster.caFile, cluster.caData),
    cert: pem(user?.certFile, user?.certData),
    key: pem(user?.keyFile, user?.keyData),
    servername: cluster.tlsServerName,
    rejectUnauthorized: !cluster.skipTLSVerify,
  };
}

/** Plugins and proxies are left to the package's KubeConfig, which is loaded only for them, as it is large. */
function needsPackage({ cluster, user }: Selection): boolean {
  return Boolean(cluster.proxyUrl || user?.exec || user?.authProvider || user?.username || user?.impersonateUser);
}

function loadPackage(): Promise<{ KubeConfig: typeof KubeConfig }> {
  return import('@kubernetes/client-node/dist/config.js');
}

async function packageOptions(selection: Selection, where: string): Promise<RequestOptions> {
  const { cluster, user = { name: '' } } = selection;
  selection.config ??= loadPackage().then(({ KubeConfig }) => {
    const config = new KubeConfig();
    config.loadFromClusterAndUser(cluster, user);
    return config;
  });
  const options: RequestOptions = {};
  try {
    await (await selection.config).applyToHTTPSOptions(options);
  } catch (error) {
    // A parser's message would quote the plugin's output.
    const cause = error instanceof SyntaxError ? 'its plugin did not print JSON' : excerpt(describeError(error));
    throw new UserError(`${where} gives no credentials: ${cause}.`, REMEDY);
  }
  if (!cluster.proxyUrl) delete options.agent;
  return options;
}

/** Merges as kubectl does: the first file to define a name, or the current context, wins. */
function select(files: readonly string[], texts: readonly string[], contextName?: string): Selection | undefined {
  const parts = files.map((file, index) => parsePart(file, texts[index] ?? ''));
  const wanted = contextName ?? parts.find((part) => part.current)?.current;
  const context = parts.flatMap((part) => part.contexts).find(({ name }) => name === wanted);
  const cluster = parts.flatMap((part) => part.clusters).find(({ name }) => name === context?.cluster);
  const user = parts.flatMap((part) => part.users).find(({ name }) => name === context?.user);
  return context && cluster && { context, cluster, user };
}

function parsePart(file: string, text: string): Part {
  const beside = (path: string | undefined): string | undefined => path && resolve(dirname(file), path);
  try {
    const document = documentSchema.parse(parse(text, { logLevel: 'error' }) ?? {});
    return {
      current: document['current-context'],
      contexts: newContexts(document.contexts),
      clusters: newClusters(document.clusters).map((cluster) => ({ ...cluster, caFile: beside(cluster.caFile) })),
      users: newUsers(document.users).map((user, index) => ({
        ...user,
        certFile: beside(user.certFile),
        keyFile: beside(user.keyFile),
        tokenFile: beside(document.users?.[index]?.user?.tokenFile),
      })),
    };
  } catch (error) {
    throw new UserError(`The kubeconfig ${file} cannot be used: ${flawOf(error)}.`, REMEDY);
  }
}

/** Never the YAML parser's own message, which quotes the file and so perhaps a token. */
function flawOf(error: unknown): string {
  if (error instanceof YAMLError) return `it is not YAML (line ${error.linePos?.[0].line ?? 1})`;
  return error instanceof z.ZodError ? 'it is not laid out like one' : excerpt(describeError(error));
}
