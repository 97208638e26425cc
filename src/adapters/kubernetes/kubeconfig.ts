// The parsers of @kubernetes/client-node read the entries. Its KubeConfig class adds about 10 MiB to an agent, so that
// is loaded only for the kinds of credentials that need it.
import type { RequestOptions } from 'node:https';
import { dirname, resolve } from 'node:path';
import { newClusters, newContexts, newUsers } from '@kubernetes/client-node/dist/config_types.js';
import type { Cluster, Context, KubeConfig, User } from '@kubernetes/client-node';
import { parse, YAMLError } from 'yaml';
import * as z from 'zod';
import { describeError, UserError } from '../../base/errors.ts';
import { excerpt } from '../api-client/connections.ts';
import { checkToken, readCredentialFile, readTokenFile, unreadable } from '../api-client/credential-files.ts';
import type { KubernetesAccess } from './access.ts';

const REMEDY = 'Mend it until "kubectl get leases" works with it.';

// The package checks the rest, but does not know kubectl's `tokenFile`.
const documentSchema = z.looseObject({
  'current-context': z.string().nullish(),
  users: z.array(z.looseObject({ user: z.looseObject({ tokenFile: z.string().optional() }).nullish() })).nullish(),
});

/** The entries of one file, with paths made absolute. */
interface KubeconfigFile {
  readonly current: string | null | undefined;
  readonly contexts: readonly Context[];
  readonly clusters: readonly Cluster[];
  readonly users: readonly (User & { readonly tokenFile: string | undefined })[];
}

/** The context in use, with its cluster and user. */
interface SelectedContext {
  readonly context: Context;
  readonly cluster: Cluster;
  readonly user: KubeconfigFile['users'][number] | undefined;
  /** The KubeConfig is kept between calls, because it caches a plugin's token. */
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
  // KubeConfig is loaded now, because on a busy machine loading it could outlast the first request's timeout.
  if (needsKubeConfig(selection)) await importKubeConfig();

  async function credentials(): Promise<RequestOptions> {
    const fresh = readAll();
    if (fresh.some((text, index) => text !== texts[index])) [selection, texts] = [select(files, fresh, name), fresh];
    // Another cluster's credentials must not be sent to this one.
    if (selection?.cluster.server !== server) {
      throw new UserError(`${where} no longer leads to ${server}.`, 'Put that back, or restart to use the new server.');
    }
    const { user } = selection;
    const token = user?.tokenFile ? readTokenFile(user.tokenFile, "the kubeconfig's tokenFile") : user?.token?.trim();
    const options = needsKubeConfig(selection) ? await kubeConfigOptions(selection, where) : tlsOptions(selection);
    if (token) options.headers = { ...options.headers, Authorization: `Bearer ${checkToken(token, 'the kubeconfig')}` };
    return options;
  }

  return { url: new URL(server), namespace, contextName: name, credentials };
}

function tlsOptions({ cluster, user }: SelectedContext): RequestOptions {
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

/** KubeConfig handles proxies, plugins, basic authentication and impersonation. */
function needsKubeConfig({ cluster, user }: SelectedContext): boolean {
  return Boolean(cluster.proxyUrl || user?.exec || user?.authProvider || user?.username || user?.impersonateUser);
}

function importKubeConfig(): Promise<{ KubeConfig: typeof KubeConfig }> {
  return import('@kubernetes/client-node/dist/config.js');
}

async function kubeConfigOptions(selection: SelectedContext, where: string): Promise<RequestOptions> {
  const { cluster, user = { name: '' } } = selection;
  selection.config ??= importKubeConfig().then(({ KubeConfig }) => {
    const config = new KubeConfig();
    config.loadFromClusterAndUser(cluster, user);
    return config;
  });
  const options: RequestOptions = {};
  try {
    await (await selection.config).applyToHTTPSOptions(options);
  } catch (error) {
    const { syscall, path } = error as NodeJS.ErrnoException;
    if (syscall === 'open' && path) throw unreadable(path, 'the kubeconfig', error);
    // A parser's message would quote the plugin's output.
    const cause = error instanceof SyntaxError ? 'its plugin did not print JSON' : excerpt(describeError(error));
    throw new UserError(`${where} gives no credentials: ${cause}.`, REMEDY);
  }
  const { Authorization } = (options.headers ?? {}) as Record<string, string | undefined>;
  if (Authorization) checkToken(Authorization.replace(/^Bearer /, ''), 'the plugin');
  // KubeConfig's HTTP agent keeps no connection alive, so it is used only where a proxy needs it.
  if (!cluster.proxyUrl) delete options.agent;
  return options;
}

/** Merges as kubectl does: the first file to define a name, or the current context, wins. */
function select(files: readonly string[], texts: readonly string[], contextName?: string): SelectedContext | undefined {
  const parsed = files.map((file, index) => parseFile(file, texts[index] ?? ''));
  const wanted = contextName ?? parsed.find((entries) => entries.current)?.current;
  const context = parsed.flatMap((entries) => entries.contexts).find(({ name }) => name === wanted);
  const cluster = parsed.flatMap((entries) => entries.clusters).find(({ name }) => name === context?.cluster);
  const user = parsed.flatMap((entries) => entries.users).find(({ name }) => name === context?.user);
  return context && cluster && { context, cluster, user };
}

function parseFile(file: string, text: string): KubeconfigFile {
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

/** Never gives the YAML parser's own message, which quotes the file and so perhaps a token. */
function flawOf(error: unknown): string {
  if (error instanceof YAMLError) return `it is not YAML (line ${error.linePos?.[0].line ?? 1})`;
  return error instanceof z.ZodError ? 'it is not laid out like one' : excerpt(describeError(error));
}
