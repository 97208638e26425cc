/**
 * @kubernetes/client-node as the operator and `chaos` use it. This file adds what the library lacks: credentials that
 * follow their files, kept-alive connections, deadlines, and errors that quote no secret. No agent may load it.
 */
import { existsSync, readFileSync } from 'node:fs';
import http from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { homedir } from 'node:os';
import { delimiter, dirname, join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import {
  ApiException,
  createConfiguration,
  KubeConfig,
  KubernetesObjectApi,
  ServerConfiguration,
  type Cluster,
  type Context,
  type KubernetesObject,
  type RequestContext,
  type User,
  type V1APIResource,
  type V1Status,
} from '@kubernetes/client-node';
import { parse, YAMLError } from 'yaml';
import * as z from 'zod';
import { withDeadline } from '../../base/deadline.ts';
import { describeError, errorCode, UserError } from '../../base/errors.ts';

// The library's node-fetch uses `punycode` and `url.parse`. Later releases of Node warn of both, which no user can mend.
if (!process.noDeprecation) process.noDeprecation = true;

const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';
const KUBECONFIG_REMEDY = 'Mend it until "kubectl get leases" works with it.';

/** A call that failed. `status` is 0 where no answer came. `details` is there only if the API itself answered. */
export class ApiCallError extends Error {
  constructor(
    message: string,
    readonly status: number,
    readonly details?: V1Status['details'],
    /** Of a system or TLS error. */
    readonly code?: string,
  ) {
    super(message);
  }

  static ofReply(status: number, body: string): ApiCallError {
    try {
      const { message = body, details } = JSON.parse(body) as V1Status;
      return new ApiCallError(String(message), status, details);
    } catch {
      return new ApiCallError(body, status);
    }
  }

  /** The library's own messages hold the reply's headers or the request's URL, and a parser's may quote a Secret. */
  static of(error: unknown): ApiCallError {
    if (error instanceof ApiCallError) return error;
    if (error instanceof ApiException) return ApiCallError.ofReply(error.code, String(error.body ?? ''));
    if (error instanceof SyntaxError) return new ApiCallError('the answer is not JSON', 0);
    const code = errorCode(error);
    const message = describeError(error).replace(/^request to \S+ failed, reason: /, '');
    return new ApiCallError(
      message || String(code),
      (error as { statusCode?: number }).statusCode ?? 0,
      undefined,
      code,
    );
  }
}

export interface ObjectClientOptions {
  readonly timeoutMs: number;
  /** The resource of each kind. All are namespaced. */
  readonly kinds: Readonly<Record<string, { readonly plural: string }>>;
}

/** Every call has a deadline. It fails with an `ApiCallError`, or with a `UserError` if there are no credentials. */
export class ObjectClient extends KubernetesObjectApi {
  constructor(
    config: ApiServerConfig,
    private readonly options: ObjectClientOptions,
  ) {
    const baseServer = new ServerConfiguration(config.server, {});
    super(createConfiguration({ baseServer, authMethods: { default: config } }));
  }

  /** The library would ask the API server's discovery, which takes more requests and one more right. */
  protected override async resource(_apiVersion: string, kind: string): Promise<V1APIResource | undefined> {
    const name = this.options.kinds[kind]?.plural;
    return name === undefined ? undefined : { kind, name, namespaced: true, singularName: '', verbs: [] };
  }

  protected override async requestPromise<T extends KubernetesObject>(
    request: RequestContext,
    type?: string,
  ): Promise<T> {
    try {
      return await withDeadline(this.options.timeoutMs, (signal) => {
        request.setSignal(signal);
        return super.requestPromise<T>(request, type);
      });
    } catch (error) {
      throw error instanceof UserError ? error : ApiCallError.of(error);
    }
  }
}

/** The library does not know kubectl's `tokenFile`. */
type UserWithTokenFile = User & { readonly tokenFile?: string | undefined };

/** Where the API server and the credentials are named: kubeconfig files, or the pod's service account. */
interface ConfigSource {
  /** Begins a sentence. */
  readonly title: string;
  /** Completes "Check …" for a file that cannot be read. */
  readonly hint: string;
  readonly context: string | undefined;
  readonly namespace: string | undefined;
  read(): { readonly cluster: Cluster; readonly user: UserWithTokenFile };
}

/** The server, context and namespace stay as they were at the start. The credentials are read again for every call. */
export class ApiServerConfig extends KubeConfig {
  readonly url: URL;
  /** With no slash at the end. It may have a path, as behind Rancher. */
  readonly server: string;
  readonly contextName: string | undefined;
  readonly namespace: string | undefined;
  private pool: { readonly tls: object; readonly agent: http.Agent } | undefined;

  /**
   * From KUBECONFIG, else the pod's service account, else ~/.kube/config. The library's `loadFromDefault` is not used,
   * because it falls back to http://localhost:8080.
   */
  static load(env: NodeJS.ProcessEnv, userAgent: string, accountDir = SERVICE_ACCOUNT_DIR): ApiServerConfig {
    const [named, host, port, home] = ['KUBECONFIG', 'KUBERNETES_SERVICE_HOST', 'KUBERNETES_SERVICE_PORT', 'HOME'].map(
      (name) => env[name]?.trim() || undefined,
    );
    if (!named && host) return new ApiServerConfig(serviceAccountSource(host, port ?? '443', accountDir), userAgent);
    const wanted = named?.split(delimiter) ?? [join(home ?? homedir(), '.kube', 'config')];
    if (!wanted.some(existsSync)) {
      throw new UserError(
        `There is no kubeconfig at ${wanted.join(' or ')}${named ? '' : ', and this is not a pod'}.`,
        'Set KUBECONFIG to a kubeconfig file.',
      );
    }
    const source = kubeconfigSource(wanted.filter(existsSync));
    const namespace = source.namespace ?? (host && podNamespace(accountDir));
    return new ApiServerConfig({ ...source, namespace }, userAgent);
  }

  private constructor(
    private readonly source: ConfigSource,
    private readonly userAgent: string,
  ) {
    super();
    const { cluster, user } = source.read();
    this.url = new URL(cluster.server);
    this.server = this.url.origin + this.url.pathname.replace(/\/$/, '');
    [this.contextName, this.namespace] = [source.context, source.namespace];
    this.select(cluster, user);
  }

  /** This configuration, with more options for the requests of a `Watch` or a `PortForward`, which take none. */
  withRequestOptions(more: object): KubeConfig {
    const applyToHTTPSOptions = (options: object): Promise<void> =>
      this.applyToHTTPSOptions(Object.assign(options, more));
    return Object.assign(Object.create(this) as KubeConfig, { applyToHTTPSOptions });
  }

  /** Every call, watch and forwarded connection gets its credentials here. */
  override async applyToHTTPSOptions(options: RequestOptions): Promise<void> {
    const { title, hint } = this.source;
    const { cluster, user } = this.source.read();
    const token = user.tokenFile
      ? readToken(user.tokenFile, hint)
      : user.token && checkedToken(user.token, 'the kubeconfig');
    this.select(cluster, { ...user, token });
    // On Node 22.23.0 and 24.17.0, node-fetch fails on a compressed reply over a kept-alive connection.
    const headers: http.OutgoingHttpHeaders = { 'User-Agent': this.userAgent, 'Accept-Encoding': 'identity' };
    // Unless the kubeconfig says otherwise, the certificate is checked, whatever NODE_TLS_REJECT_UNAUTHORIZED says.
    await super.applyToHTTPSOptions(Object.assign(options, { headers, rejectUnauthorized: true })).catch((error) => {
      const { syscall, path } = error as NodeJS.ErrnoException;
      if (syscall === 'open' && path) throw unreadable(path, hint, error);
      // A parser's message would quote the plugin's output.
      const cause = error instanceof SyntaxError ? 'its plugin did not print JSON' : oneLine(describeError(error));
      throw new UserError(`${title} gives no credentials: ${cause}.`, KUBECONFIG_REMEDY);
    });
    if (!token && headers.Authorization) {
      headers.Authorization = `Bearer ${checkedToken(String(headers.Authorization).slice('Bearer '.length), 'the plugin')}`;
    }
  }

  /** The library would make a new connection, with a TLS handshake, for every call. */
  override async applySecurityAuthentication(request: RequestContext): Promise<void> {
    const options: RequestOptions = {};
    const { headers } = await this.applyToFetchOptions(options);
    for (const [name, value] of headers as Iterable<[string, string]>) request.setHeaderParam(name, value);
    request.setAgent(this.getCurrentCluster()?.proxyUrl ? (options.agent as http.Agent) : this.poolFor(options));
  }

  private poolFor({ ca, cert, key, servername, rejectUnauthorized }: RequestOptions): http.Agent {
    const tls = { ca, cert, key, servername, rejectUnauthorized };
    if (!this.pool || !isDeepStrictEqual(this.pool.tls, tls)) {
      const { Agent } = this.url.protocol === 'https:' ? https : http;
      this.pool = { tls, agent: new Agent({ ...tls, keepAlive: true, keepAliveMsecs: 30_000, timeout: 60_000 }) };
    }
    return this.pool.agent;
  }

  private select(cluster: Cluster, user: User): void {
    // The library refuses plain HTTP, such as that of `kubectl proxy`, unless this flag is set.
    const skipTLSVerify = cluster.skipTLSVerify || this.url.protocol === 'http:';
    this.loadFromClusterAndUser({ ...cluster, server: this.server, skipTLSVerify }, user);
  }
}

function serviceAccountSource(host: string, port: string, accountDir: string): ConfigSource {
  const server = `https://${host.includes(':') ? `[${host}]` : host}:${port}`;
  if (!URL.canParse(server)) {
    throw new UserError(
      `KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT make ${server}, which is not an address.`,
      'Leave both as Kubernetes sets them.',
    );
  }
  const hint = 'that the pod has automountServiceAccountToken: true';
  const cluster = { name: 'pod', server, caFile: join(accountDir, 'ca.crt'), skipTLSVerify: false };
  const user = { name: 'pod', tokenFile: join(accountDir, 'token') };
  // A missing mount is reported at the start, and not at the first call.
  for (const file of [user.tokenFile, cluster.caFile]) readText(file, hint);
  const namespace = podNamespace(accountDir);
  return { title: "The pod's service account", hint, context: undefined, namespace, read: () => ({ cluster, user }) };
}

function podNamespace(accountDir: string): string | undefined {
  const file = join(accountDir, 'namespace');
  return existsSync(file) ? readText(file, "the pod's service account") : undefined;
}

/** Merges as kubectl does: the first file to define a name, or the current context, wins. `mergeConfig` would throw. */
function kubeconfigSource(files: readonly string[]): ConfigSource {
  const title = `The kubeconfig ${files.join(', ')}`;
  let texts: string[] = [];
  let parts: KubeConfig[] = [];
  const lookUp = (name?: string): { context?: Context; cluster?: Cluster; user?: User } => {
    const fresh = files.map((file) => readText(file, 'KUBECONFIG'));
    if (!isDeepStrictEqual(fresh, texts)) parts = files.map((file, at) => parseKubeconfig(file, fresh[at] ?? ''));
    texts = fresh;
    const first = <T>(find: (part: KubeConfig) => T | null): T | undefined =>
      parts.map(find).find(Boolean) ?? undefined;
    const wanted = name ?? first((part) => part.currentContext) ?? '';
    const context = first((part) => part.getContextObject(wanted));
    if (!context) return {};
    const cluster = first((part) => part.getCluster(context.cluster));
    return { context, cluster, user: first((part) => part.getUser(context.user)) };
  };

  const { context, cluster: { server } = {} } = lookUp();
  if (!context || !server) {
    throw new UserError(`${title} has no current context with a cluster.`, 'Choose one: kubectl config use-context.');
  }
  if (!/^https?:\/\//i.test(server) || !URL.canParse(server)) {
    throw new UserError(`${title} has a server that is not a URL.`, KUBECONFIG_REMEDY);
  }
  const read: ConfigSource['read'] = () => {
    // Without a user, the library would ignore the cluster's certificate authority.
    const { cluster, user = { name: 'anonymous' } } = lookUp(context.name);
    // Another cluster's credentials must not be sent to this one.
    if (cluster?.server === server) return { cluster, user };
    throw new UserError(`${title} no longer leads to ${server}.`, 'Put that back, or restart to use the new server.');
  };
  return { title, hint: 'the kubeconfig', context: context.name, namespace: context.namespace, read };
}

const tokenFilesSchema = z.looseObject({
  users: z.array(z.looseObject({ user: z.looseObject({ tokenFile: z.string().optional() }).nullish() })).nullish(),
});

function parseKubeconfig(file: string, text: string): KubeConfig {
  try {
    const document = tokenFilesSchema.parse(parse(text, { logLevel: 'error' }) ?? {});
    const config = new KubeConfig();
    config.loadFromString(JSON.stringify(document));
    config.makePathsAbsolute(resolve(dirname(file)));
    config.users = config.users.map((user, at): UserWithTokenFile => {
      const tokenFile = document.users?.[at]?.user?.tokenFile;
      return { ...user, tokenFile: tokenFile && resolve(dirname(file), tokenFile) };
    });
    return config;
  } catch (error) {
    // The YAML parser's own message quotes the file, and so perhaps a token.
    const flaw =
      error instanceof YAMLError
        ? `it is not YAML (line ${error.linePos?.[0].line ?? 1})`
        : error instanceof z.ZodError
          ? 'it is not laid out like one'
          : oneLine(describeError(error));
    throw new UserError(`The kubeconfig ${file} cannot be used: ${flaw}.`, KUBECONFIG_REMEDY);
  }
}

function readText(file: string, hint: string): string {
  try {
    return readFileSync(file, 'utf8').trim();
  } catch (error) {
    throw unreadable(file, hint, error);
  }
}

function unreadable(file: string, hint: string, error: unknown): UserError {
  const cause = errorCode(error) ?? describeError(error);
  return new UserError(`Cannot read ${file} (${cause}).`, `Check ${hint}, and that this user may read the file.`);
}

function readToken(file: string, hint: string): string {
  return checkedToken(readText(file, hint), file);
}

/** Refuses a token that cannot go into a header, because node-fetch's own error would quote it. */
function checkedToken(token: string, origin: string): string {
  if (/^[!-~]+$/.test(token.trim())) return token.trim();
  const flaws = 'is empty, or has spaces, line breaks or characters outside ASCII in it';
  throw new UserError(`The token from ${origin} ${flaws}.`, 'Put only the token there.');
}

/** Another program's text, cut to fit the middle of a one-line message. */
export function oneLine(text: string): string {
  const spaced = text.slice(0, 300).replace(/[\s\p{Cc}]+/gu, ' ');
  return spaced.trim().replace(/\.$/, '');
}
