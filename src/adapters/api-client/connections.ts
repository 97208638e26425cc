import http from 'node:http';
import https from 'node:https';
import { describeError, errorCode, UserError } from '../../base/errors.ts';
import { CALL_TIMEOUT_MS, DeadlineError, withDeadline } from '../../base/deadline.ts';
import { dnsCache } from '../../base/dns-cache.ts';

/** How long a server is asked to hold a watch. A watch whose packets are dropped is noticed a few seconds after that. */
export const WATCH_WAIT_SECONDS = 15;

/** Consul lengthens a wait by a random amount of up to a sixteenth. */
const WATCH_TIMEOUT_MS = WATCH_WAIT_SECONDS * 1000 * (17 / 16) + CALL_TIMEOUT_MS;

const LONGEST_CALL_TIMEOUT_MS = 4 * CALL_TIMEOUT_MS;

export interface ApiReply {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  /** Parsed where it is JSON, and text otherwise. */
  readonly body: unknown;
}

/** What to tell the user to do, for each way in which a connection can fail. */
interface Remedies {
  readonly unreachable: string;
  readonly tls: string;
}

type Send<T> = (agent: http.Agent, signal: AbortSignal) => Promise<T>;

/**
 * Keep-alive connections to one server. Watches have a pool of their own, so that a compare-and-set always finds an
 * open connection. Node pools connections by certificate, so a renewed certificate gets a new connection by itself.
 */
export class ApiConnections {
  private readonly calls: http.Agent;
  private readonly watches: http.Agent;
  /** The first call gets the longest timeout: it includes DNS and the handshake, and a command makes no second try. */
  private callTimeoutMs = LONGEST_CALL_TIMEOUT_MS;

  constructor(
    url: URL,
    /** For messages: "Consul at 127.0.0.1:8500". */
    private readonly server: string,
    private readonly remedies: Remedies,
  ) {
    const Agent = url.protocol === 'https:' ? https.Agent : http.Agent;
    const options = {
      // An agent's host overrides a request's. The `consul` package leaves the brackets on an IPv6 address.
      host: url.hostname.replace(/^\[|\]$/g, ''),
      lookup: dnsCache.socketLookup,
      keepAlive: true,
      keepAliveMsecs: 30_000,
      // Discovery has three publications, which may call at once.
      maxFreeSockets: 3,
    };
    this.calls = new Agent(options);
    this.watches = new Agent(options);
  }

  /** A call may take twice as long as the last one did, since giving up on a slow server adds a handshake to its load. */
  async call(send: Send<ApiReply>): Promise<ApiReply> {
    const startedMs = performance.now();
    try {
      return await this.exchange(this.calls, this.callTimeoutMs, send);
    } finally {
      const tookSeconds = Math.round((performance.now() - startedMs) / 1000);
      this.callTimeoutMs = Math.min(Math.max(2000 * tookSeconds, CALL_TIMEOUT_MS), LONGEST_CALL_TIMEOUT_MS);
    }
  }

  watch<T>(send: Send<T>, cancel: AbortSignal): Promise<T> {
    return this.exchange(this.watches, WATCH_TIMEOUT_MS, send, cancel);
  }

  close(): void {
    this.calls.destroy();
    this.watches.destroy();
  }

  private async exchange<T>(agent: http.Agent, timeoutMs: number, send: Send<T>, cancel?: AbortSignal): Promise<T> {
    try {
      return await withDeadline(timeoutMs, (signal) => send(agent, signal), cancel);
    } catch (error) {
      if (error instanceof UserError) throw error;
      // After a timeout the idle connections are probably dead too, and each would cost another timeout.
      if (error instanceof DeadlineError) this.dropIdle();
      const cause = excerpt(describeError(error));
      const isTls = /CERT|SSL|TLS|EPROTO|UNABLE_TO_/.test(errorCode(error) ?? '');
      throw isTls
        ? new UserError(`Cannot set up TLS with ${this.server}: ${cause}.`, this.remedies.tls)
        : new UserError(`Cannot reach ${this.server}: ${cause}.`, this.remedies.unreachable);
    }
  }

  private dropIdle(): void {
    const idle = [this.calls, this.watches].flatMap((agent) => Object.values(agent.freeSockets).flat());
    for (const socket of idle) socket?.destroy();
  }
}

/** Shortens a reply's body, or an error's text, to fit into the middle of a one-line message. */
export function excerpt(body: unknown): string {
  const text = typeof body === 'string' ? body : (JSON.stringify(body) ?? '');
  return text
    .slice(0, 300)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .replace(/\.$/, '');
}

export function jsonOrText(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}
