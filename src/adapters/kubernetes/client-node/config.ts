import http from 'node:http';
import https, { type RequestOptions } from 'node:https';
import { isDeepStrictEqual } from 'node:util';
import { KubeConfig, type RequestContext } from '@kubernetes/client-node';
import { findAccess, type KubernetesAccess } from '../access.ts';

// The library's node-fetch uses `punycode` and `url.parse`. Later releases of Node warn of both, which no user can mend.
if (!process.noDeprecation) process.noDeprecation = true;

/**
 * What the clients, informers and port forwarding of @kubernetes/client-node connect with. The server and the
 * credentials come from `findAccess`, as an agent's do. The library's own loader would fall back to
 * http://localhost:8080, would not follow renewed credentials, and may quote a token in its errors.
 */
export class ApiServerConfig extends KubeConfig {
  readonly url: URL;
  /** With no slash at the end. It may have a path, as behind Rancher. */
  readonly server: string;
  readonly contextName: string | undefined;
  readonly namespace: string | undefined;
  private pool: { readonly tls: object; readonly agent: http.Agent } | undefined;

  static async load(env: NodeJS.ProcessEnv, userAgent: string, accountDir?: string): Promise<ApiServerConfig> {
    return new ApiServerConfig(await findAccess(env, accountDir), userAgent);
  }

  private constructor(
    private readonly access: KubernetesAccess,
    private readonly userAgent: string,
  ) {
    super();
    ({ url: this.url, contextName: this.contextName, namespace: this.namespace } = access);
    this.server = this.url.origin + this.url.pathname.replace(/\/$/, '');
    this.loadFromClusterAndUser({ name: 'cluster', server: this.server, skipTLSVerify: false }, { name: 'user' });
  }

  /** This configuration, with more options for the requests of a `Watch` or a `PortForward`, which take none. */
  withRequestOptions(more: object): KubeConfig {
    const applyToHTTPSOptions = (options: object): Promise<void> =>
      this.applyToHTTPSOptions(Object.assign(options, more));
    return Object.assign(Object.create(this) as KubeConfig, { applyToHTTPSOptions });
  }

  /** Every call, watch and forwarded connection gets its credentials here. */
  override async applyToHTTPSOptions(options: RequestOptions): Promise<void> {
    const credentials = await this.access.credentials();
    // On Node 22.23.0 and 24.17.0, node-fetch is reported to fail on a compressed reply over a kept-alive connection.
    const headers = { ...credentials.headers, 'User-Agent': this.userAgent, 'Accept-Encoding': 'identity' };
    Object.assign(options, credentials, { headers, agent: credentials.agent ?? this.poolFor(credentials) });
  }

  override async applySecurityAuthentication(request: RequestContext): Promise<void> {
    const options: RequestOptions = {};
    const { headers } = await this.applyToFetchOptions(options);
    for (const [name, value] of headers as Iterable<[string, string]>) request.setHeaderParam(name, value);
    request.setAgent(options.agent as http.Agent);
  }

  /** The library would make a new connection, with a TLS handshake, for every call. */
  private poolFor({ ca, cert, key, servername, rejectUnauthorized = true }: RequestOptions): http.Agent {
    const tls = { ca, cert, key, servername, rejectUnauthorized };
    if (!this.pool || !isDeepStrictEqual(this.pool.tls, tls)) {
      const { Agent } = this.url.protocol === 'https:' ? https : http;
      this.pool = { tls, agent: new Agent({ ...tls, keepAlive: true, keepAliveMsecs: 30_000, timeout: 60_000 }) };
    }
    return this.pool.agent;
  }
}
