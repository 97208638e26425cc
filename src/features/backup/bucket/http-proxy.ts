/**
 * Sends the SDK's requests through the proxy that HTTPS_PROXY or HTTP_PROXY names, unless NO_PROXY has their host. The
 * SDK uses this for the bucket and for STS. It asks the metadata services of a host or a container directly.
 */
import { unescape } from 'node:querystring';
import { NodeHttpHandler } from '@smithy/node-http-handler';
import { HttpProxyAgent } from 'http-proxy-agent';
import { HttpsProxyAgent } from 'https-proxy-agent';
import { UserError } from '../../../base/errors.ts';
import { isInNoProxy } from './no-proxy.ts';

interface RequestTimeouts {
  readonly connectionTimeout: number;
  readonly socketTimeout: number;
}

interface HttpProxy {
  /** Its address, without the credentials. */
  readonly origin: string;
  readonly handler: NodeHttpHandler;
}

export class ProxyingHandler extends NodeHttpHandler {
  /** For the message of a failure: the proxy that the latest request went through, or null if it went directly. */
  proxyAdvice: string | null = null;
  private readonly proxies = new Map<string, HttpProxy>();

  constructor(private readonly timeouts: RequestTimeouts) {
    super(timeouts);
  }

  override async handle(...call: Parameters<NodeHttpHandler['handle']>): ReturnType<NodeHttpHandler['handle']> {
    const [{ protocol, hostname, port, headers }] = call;
    const name = `${protocol.slice(0, -1)}_proxy`;
    const variable = [name, name.toUpperCase()].find((spelling) => process.env[spelling]?.trim());
    this.proxyAdvice = null;
    const noProxy = process.env.no_proxy || process.env.NO_PROXY || '';
    if (!variable || isInNoProxy(noProxy, hostname, port ?? (protocol === 'https:' ? 443 : 80)))
      return super.handle(...call);

    const proxy = this.proxies.get(variable) ?? openProxy(variable, this.timeouts);
    this.proxies.set(variable, proxy);
    this.proxyAdvice = `${variable} sends this through the proxy ${proxy.origin}. To go directly, add ${hostname} to NO_PROXY.`;
    // The SDK sets this on a large upload, and some proxies mishandle it. It is not signed.
    delete headers.Expect;
    return proxy.handler.handle(...call);
  }
}

function openProxy(variable: string, timeouts: RequestTimeouts): HttpProxy {
  const text = process.env[variable]?.trim() ?? '';
  const url = URL.parse(text.includes('://') ? text : `http://${text}`);
  // A password with a bare / ? or # makes part of itself the host, so such an address is refused, and never shown.
  if (!url || !/^https?:$/.test(url.protocol) || url.pathname + url.search + url.hash !== '/') {
    throw new UserError(
      `${variable} is not the address of an HTTP proxy.`,
      'Write http://HOST:PORT or http://USER:PASSWORD@HOST:PORT, with the password percent-encoded. To go directly, use NO_PROXY.',
    );
  }
  // The credentials go in a header, since the agents would throw on a password with a bare %.
  const login = Buffer.from(unescape(`${url.username}:${url.password}`)).toString('base64');
  const headers = url.username || url.password ? { 'Proxy-Authorization': `Basic ${login}` } : {};
  const options = { headers, keepAlive: true, timeout: timeouts.socketTimeout };
  const { origin } = url;
  const agents = { httpAgent: new HttpProxyAgent(origin, options), httpsAgent: new HttpsProxyAgent(origin, options) };
  return { origin, handler: new NodeHttpHandler({ ...timeouts, ...agents }) };
}
