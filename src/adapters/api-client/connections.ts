import http from 'node:http';
import https from 'node:https';
import { describeError, errorCode, UserError } from '../../base/errors.ts';
import { CALL_TIMEOUT_MS, DeadlineError, withDeadline } from '../../base/deadline.ts';
import { patientLookup } from '../../base/lookup.ts';

/** How long a server is asked to hold a watch. A blackholed one is noticed within this and a few seconds. */
export const WATCH_WAIT_SECONDS = 15;

/** Consul adds up to a sixteenth to a wait. */
const WATCH_TIMEOUT_MS = WATCH_WAIT_SECONDS * 1000 * (17 / 16) + CALL_TIMEOUT_MS;

const LONGEST_CALL_TIMEOUT_MS = 4 * CALL_TIMEOUT_MS;

export interface ApiReply {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  /** Parsed where it is JSON, and text otherwise. */
  readonly body: unknown;
}

export interface Remedies {
  readonly unreachable: string;
  readonly tls: string;
}

type Send = (agent: http.Agent, signal: AbortSignal) => Promise<ApiReply>;

/**
 * Keep-alive connections to one server. Watches have a pool of their own, so that they never take the warm connection
 * that a compare-and-set counts on. Node pools by certificate, so a renewed one gets a new connection by itself.
 */
export class ApiConnections {
  private readonly calls: http.Agent;
  private readonly watches: http.Agent;
  /** The first call also pays for the name and the handshake, and a command that gives up on it has no second try. */
  private callTimeoutMs = LONGEST_CALL_TIMEOUT_MS;

  constructor(
    secure: boolean,
    /** For messages: "Consul at 127.0.0.1:8500". */
    private readonly server: string,
    private readonly remedies: Remedies,
  ) {
    const Agent = secure ? https.Agent : http.Agent;
    // Discovery has three duties, which may call at once.
    const options = { keepAlive: true, keepAliveMsecs: 30_000, maxFreeSockets: 3, lookup: patientLookup() };
    this.calls = new Agent(options);
    this.watches = new Agent(options);
  }

  /** To give up on an overloaded server only adds a handshake to its load, so calls wait longer while it is slow. */
  async call(send: Send): Promise<ApiReply> {
    const startedMs = performance.now();
    try {
      return await this.exchange(this.calls, this.callTimeoutMs, send);
    } finally {
      const tookSeconds = Math.round((performance.now() - startedMs) / 1000);
      this.callTimeoutMs = Math.min(Math.max(2000 * tookSeconds, CALL_TIMEOUT_MS), LONGEST_CALL_TIMEOUT_MS);
    }
  }

  watch(send: Send, cancel: AbortSignal): Promise<ApiReply> {
    return this.exchange(this.watches, WATCH_TIMEOUT_MS, send, cancel);
  }

  close(): void {
    this.calls.destroy();
    this.watches.destroy();
  }

  private async exchange(agent: http.Agent, timeoutMs: number, send: Send, cancel?: AbortSignal): Promise<ApiReply> {
    try {
      return await withDeadline(timeoutMs, (signal) => send(agent, signal), cancel);
    } catch (error) {
      if (error instanceof UserError) throw error;
      // What swallowed this connection has probably swallowed the idle ones, and each would cost another timeout.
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

/** A server's words, fit for the middle of a one-line message. */
export function excerpt(body: unknown): string {
  const text = typeof body === 'string' ? body : (JSON.stringify(body) ?? '');
  return text
    .slice(0, 300)
    .replace(/[\s\p{Cc}]+/gu, ' ')
    .trim()
    .replace(/\.$/, '');
}

/** A URL's host as a socket wants it, which for IPv6 is without brackets. */
export function hostOf(url: URL): string {
  return url.hostname.replace(/^\[|\]$/g, '');
}
