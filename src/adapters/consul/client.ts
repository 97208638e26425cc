import type { Agent, IncomingMessage } from 'node:http';
import type { RequestOptions } from 'node:https';
import Consul from 'consul';
import { UserError } from '../../base/errors.ts';
import { ApiConnections, excerpt, hostOf, type ApiReply } from '../api-client/connections.ts';
import { consulCredentials, consulUrl } from './access.ts';

type Call = (options: object) => Promise<unknown>;

/** The part of the `consul` package that is in use. Its own types reject valid calls. */
export interface ConsulApi {
  readonly kv: { readonly get: Call };
  readonly health: { readonly service: Call };
  readonly transaction: { create(operations: readonly object[]): Promise<unknown> };
}

interface Exchange {
  readonly req: RequestOptions;
  readonly res?: IncomingMessage & { readonly body?: unknown };
}

interface Extensible {
  _ext(event: 'onRequest' | 'onResponse', hook: (exchange: Exchange, next: () => void) => void): void;
}

type Invoke = (api: ConsulApi) => Promise<unknown>;

/** Calls Consul with a deadline and fresh credentials. A reply of any status is returned for the caller to judge. */
export class ConsulClient {
  /** For messages: "Consul at 127.0.0.1:8500". */
  readonly server: string;
  private readonly url: URL;
  private readonly connections: ApiConnections;

  constructor(
    store: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {
    this.url = consulUrl(store, env);
    this.server = `Consul at ${this.url.host}`;
    // A wrong setting is told at the start, and not at the first call.
    consulCredentials(this.url, env);
    this.connections = new ApiConnections(this.url.protocol === 'https:', this.server, {
      unreachable: 'Check that Consul runs there, the address in AUTOPILOT_STORE, and CONSUL_HTTP_SSL.',
      tls: 'Check CONSUL_HTTP_SSL, CONSUL_CACERT, CONSUL_TLS_SERVER_NAME, CONSUL_CLIENT_CERT and CONSUL_CLIENT_KEY.',
    });
  }

  call(invoke: Invoke): Promise<ApiReply> {
    return this.connections.call((agent, signal) => this.send(invoke, agent, signal));
  }

  /** For a blocking query, whose wait must be `WATCH_WAIT_SECONDS`. */
  watch(invoke: Invoke, cancel: AbortSignal): Promise<ApiReply> {
    return this.connections.watch((agent, signal) => this.send(invoke, agent, signal), cancel);
  }

  /** The error for a reply that the caller cannot use. `rule` is the ACL rule that allows `action`. */
  refusal(reply: ApiReply, action: string, rule: string): UserError {
    const said = excerpt(reply.body);
    if (reply.status === 403 || /permission denied|ACL not found/i.test(said)) {
      const cause = /ACL not found/i.test(said) ? 'it does not know the token' : 'permission denied';
      return new UserError(
        `${this.server} refused to ${action}: ${cause}.`,
        `Set CONSUL_HTTP_TOKEN or CONSUL_HTTP_TOKEN_FILE to a token whose policy has: ${rule}`,
      );
    }
    return new UserError(
      `${this.server} did not ${action}: it answered ${reply.status}${said && ` (${said})`}.`,
      reply.status >= 500 || reply.status === 429
        ? 'Check that Consul is healthy and has a leader: consul operator raft list-peers.'
        : "Check that this address is Consul's HTTP API, and set CONSUL_HTTP_SSL=true if that serves HTTPS.",
    );
  }

  close(): void {
    this.connections.close();
  }

  /**
   * The package hides statuses, takes any 404 for a missing key and mishandles IPv6, all of which its hooks mend.
   * A hook cannot tell calls apart, so each call has an instance of its own, which holds no connection and is cheap.
   */
  private async send(invoke: Invoke, agent: Agent, signal: AbortSignal): Promise<ApiReply> {
    const { token, tls } = consulCredentials(this.url, this.env);
    const options = { baseUrl: `${this.url.origin}/v1`, agent, defaults: { token } };
    const consul = new Consul(options) as unknown as ConsulApi & Extensible;
    return new Promise((resolve, reject) => {
      consul._ext('onRequest', ({ req }, next) => {
        Object.assign(req, tls, { hostname: hostOf(this.url), signal });
        next();
      });
      consul._ext('onResponse', ({ res }, next) => {
        if (!res?.complete) return next();
        const body = Buffer.isBuffer(res.body) ? res.body.toString() : res.body;
        resolve({ status: res.statusCode ?? 0, headers: res.headers, body });
      });
      invoke(consul).then(() => reject(new Error('the answer was cut short')), reject);
    });
  }
}
