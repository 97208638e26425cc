import http from 'node:http';
import https from 'node:https';
import { withoutBrackets } from '../../base/address.ts';
import { describeError, errorCode, UserError } from '../../base/errors.ts';
import { CALL_TIMEOUT_MS, DeadlineError, withDeadline } from '../../base/deadline.ts';
import { dnsCache } from '../../base/dns-cache.ts';
import type { Backoff } from '../../base/retry.ts';
import { CallTimer } from './call-timer.ts';

/** How long a server is asked to hold a watch. A watch whose packets are dropped is noticed a few seconds after that. */
export const WATCH_WAIT_SECONDS = 15;

/** Consul lengthens a wait by a random amount of up to a sixteenth. */
const WATCH_TIMEOUT_MS = WATCH_WAIT_SECONDS * 1000 * (17 / 16) + CALL_TIMEOUT_MS;

export interface ApiReply {
  readonly status: number;
  readonly headers: http.IncomingHttpHeaders;
  /** Parsed where it is JSON, and text otherwise. */
  readonly body: unknown;
  /** The call was sent more than once, so another try of it may have had its effect first. */
  readonly wasRepeated?: boolean;
}

/** What to tell the user to do, for each way in which a connection can fail. */
export interface Remedies {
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
  private readonly timer: CallTimer;

  constructor(
    url: URL,
    /** For messages: "Consul at 127.0.0.1:8500". */
    private readonly server: string,
    private readonly remedies: Remedies,
    patience?: Backoff,
  ) {
    this.timer = new CallTimer(patience);
    const Agent = url.protocol === 'https:' ? https.Agent : http.Agent;
    const options = {
      // An agent's host overrides a request's. The `consul` package leaves the brackets on an IPv6 address.
      host: withoutBrackets(url.hostname),
      lookup: dnsCache.socketLookup,
      keepAlive: true,
      keepAliveMsecs: 30_000,
      // Discovery has three publications, which may call at once.
      maxFreeSockets: 3,
    };
    this.calls = new Agent(options);
    this.watches = new Agent(options);
  }

  call(send: Send<ApiReply>): Promise<ApiReply> {
    return this.explainFailure(this.timer.once((signal) => send(this.calls, signal)));
  }

  /** For a call that is safe to send several times. See `CallTimer`. */
  async callUntilAnswered(send: Send<ApiReply>): Promise<ApiReply> {
    let wasRepeated = false;
    const answered = this.timer.untilAnswered(async (signal, isRepeat) => {
      wasRepeated ||= isRepeat;
      const reply = await send(this.calls, signal);
      // A busy server may turn a repeat away while it works on the first try.
      if (isRepeat && (reply.status === 429 || reply.status >= 500)) throw new Error('the repeat was turned away');
      return reply;
    });
    return { ...(await this.explainFailure(answered)), wasRepeated };
  }

  watch<T>(send: Send<T>, cancel: AbortSignal): Promise<T> {
    return this.explainFailure(withDeadline(WATCH_TIMEOUT_MS, (signal) => send(this.watches, signal), cancel));
  }

  close(): void {
    this.calls.destroy();
    this.watches.destroy();
  }

  private async explainFailure<T>(work: Promise<T>): Promise<T> {
    try {
      return await work;
    } catch (error) {
      // After a timeout the idle connections are probably dead too, and each would cost another timeout.
      if (error instanceof DeadlineError) this.dropIdle();
      throw connectionError(error, this.server, this.remedies);
    }
  }

  private dropIdle(): void {
    const idle = [this.calls, this.watches].flatMap((agent) => Object.values(agent.freeSockets).flat());
    for (const socket of idle) socket?.destroy();
  }
}

/** What the user is told of a call that got no answer. */
export function connectionError(error: unknown, server: string, remedies: Remedies): UserError {
  if (error instanceof UserError) return error;
  const cause = excerpt(describeError(error));
  return /CERT|SSL|TLS|EPROTO|UNABLE_TO_/.test(errorCode(error) ?? '')
    ? new UserError(`Cannot set up TLS with ${server}: ${cause}.`, remedies.tls)
    : new UserError(`Cannot reach ${server}: ${cause}.`, remedies.unreachable);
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
