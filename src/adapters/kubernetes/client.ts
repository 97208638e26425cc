// The agent has this small client in place of the API classes of @kubernetes/client-node, which would take an idle
// agent over its bound of 80 MiB.
import http from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import { UserError } from '../../base/errors.ts';
import type { Backoff } from '../../base/retry.ts';
import { ApiConnections, excerpt, jsonOrText, WATCH_WAIT_SECONDS, type ApiReply } from '../api-client/connections.ts';
import { findAccess, type KubernetesAccess } from './access.ts';
import { RetryAfter, SHORTEST_WAIT_MS, THROTTLED_REMEDY, THROTTLED_TRIES, TOO_MANY_REQUESTS } from './retry-after.ts';

const statusSchema = z.object({
  kind: z.literal('Status'),
  message: z.string().optional(),
  reason: z.string().optional(),
  details: z.object({ kind: z.string().optional() }).optional(),
});

const watchErrorSchema = z.object({ type: z.literal('ERROR'), object: z.looseObject({ code: z.number() }) });
const eventTypeSchema = z.enum(['ADDED', 'MODIFIED', 'DELETED']);

/** The status of a watch whose resourceVersion is too old. The caller's next list mends that. */
const GONE = 410;

/** The API serves the whole cluster, and is more often busy than dead. */
export const API_SERVER_PATIENCE: Backoff = { firstMs: 500, longestMs: 4000 };

const ADMISSION_REMEDY = 'Check what admission policies and quotas the namespace has.';

export interface WatchEvent<T> {
  readonly type: z.infer<typeof eventTypeSchema>;
  readonly object: T;
}

export interface KubernetesCall {
  /** A PATCH is a merge patch. */
  readonly method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly body?: object;
  /** It is sent again while it has no answer, as it may have gone to an API server that is dead. */
  readonly mayRepeat?: boolean;
}

/** Calls the Kubernetes API with a deadline and fresh credentials. It returns a reply of any status, for the caller to check. */
export class KubernetesClient {
  /** For messages: "the Kubernetes API at 10.96.0.1". */
  readonly server: string;
  readonly namespace: string;
  private readonly connections: ApiConnections;
  private readonly retryAfter = new RetryAfter();
  /** The last reply, if it was a 429. */
  private throttled: ApiReply | null = null;
  private readonly urgencies: (() => boolean)[] = [];

  static async open(env: NodeJS.ProcessEnv, namespace?: string): Promise<KubernetesClient> {
    return new KubernetesClient(await findAccess(env), namespace);
  }

  constructor(
    private readonly access: KubernetesAccess,
    namespace?: string,
  ) {
    this.namespace = namespace || access.namespace || 'default';
    if (!/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(this.namespace)) {
      throw new UserError(
        `${JSON.stringify(this.namespace.slice(0, 80))} cannot name a Kubernetes namespace.`,
        'Set AUTOPILOT_NAMESPACE to at most 63 lower-case letters, digits and dashes.',
      );
    }
    this.server = `the Kubernetes API at ${access.url.host}`;
    const remedies = {
      unreachable: 'Check that the API server is up, and that no firewall or NetworkPolicy is in the way.',
      tls: "Check the server's address, the certificate authority and any client certificate in the kubeconfig.",
    };
    this.connections = new ApiConnections(access.url, this.server, remedies, API_SERVER_PATIENCE);
  }

  /**
   * After a 429, nothing is sent until its Retry-After has passed. A call sits out a second of that at most, and
   * otherwise gets that 429 again at once. So no caller is stuck in a long wait when it becomes urgent.
   */
  async call(call: KubernetesCall): Promise<ApiReply> {
    let wasRepeated = false;
    for (let tries = 1; ; tries++) {
      if (this.throttled) {
        const isUrgent = this.urgencies.some((holds) => holds());
        const waitMs = this.retryAfter.leftMs(isUrgent ? SHORTEST_WAIT_MS : Infinity);
        if (waitMs > SHORTEST_WAIT_MS) return this.throttled;
        await sleep(waitMs);
      }
      const reply = await this.connections[call.mayRepeat ? 'callUntilAnswered' : 'call'](async (agent, signal) =>
        replyOf(await this.send(call, agent, signal)),
      );
      wasRepeated ||= reply.wasRepeated === true;
      const isLast = this.noteThrottling(reply).status !== TOO_MANY_REQUESTS || tries === THROTTLED_TRIES;
      if (isLast) return { ...reply, wasRepeated };
    }
  }

  /** While any `isUrgent` given here holds, a 429 is followed by a wait of one second, however long it asks for. */
  hurryWhile(isUrgent: () => boolean): void {
    this.urgencies.push(isUrgent);
  }

  /** Passes on each change to a collection until the watch ends. Gives the reply that it failed with, or else null. */
  async watch<T>(
    path: string,
    query: Record<string, string>,
    schema: z.ZodType<T>,
    onEvent: (event: WatchEvent<T>) => void,
    cancel: AbortSignal,
  ): Promise<ApiReply | null> {
    const search = new URLSearchParams({ ...query, watch: 'true', timeoutSeconds: String(WATCH_WAIT_SECONDS) });
    const eventSchema = z.object({ type: eventTypeSchema, object: schema });
    const failure = await this.connections.watch(async (agent, signal) => {
      const response = await this.send({ method: 'GET', path: `${path}?${search}` }, agent, signal);
      if (response.statusCode !== 200) return this.noteThrottling(await replyOf(response));
      try {
        for await (const line of createInterface({ input: response })) {
          const body = jsonOrText(line);
          const event = eventSchema.safeParse(body).data;
          const error = watchErrorSchema.safeParse(body).data?.object;
          if (event) onEvent(event);
          else if (error?.code !== GONE) return { status: error?.code ?? 200, headers: {}, body: error ?? body };
        }
        return null;
      } finally {
        if (!response.complete) response.destroy();
      }
    }, cancel);
    return failure?.status === GONE ? null : failure;
  }

  /** The error for a reply that the caller cannot use. `permission` is the RBAC rule that allows `action`. */
  refusal(reply: ApiReply, action: string, permission: string): UserError {
    const status = statusOf(reply);
    const said = excerpt(status?.message ?? reply.body);
    const message = `Cannot ${action}: ${this.server} answered ${reply.status}${said && ` (${said})`}.`;
    return new UserError(message, this.remedyFor(reply, permission));
  }

  close(): void {
    this.connections.close();
  }

  private noteThrottling(reply: ApiReply): ApiReply {
    this.throttled = reply.status === TOO_MANY_REQUESTS ? reply : null;
    if (this.throttled) this.retryAfter.onRefusal(reply.headers['retry-after']);
    return reply;
  }

  private remedyFor(reply: ApiReply, permission: string): string {
    if (reply.status === 401) return "Renew the kubeconfig's credentials, or check the pod's service account.";
    const said = statusOf(reply)?.message ?? '';
    if (reply.status === 403 && /endpoint address \S+ is not allowed/.test(said)) {
      return "OpenShift keeps pods' addresses out of EndpointSlices. Allow create on endpointslices/restricted in the agents' Role, or route by label: see docs/platforms.md.";
    }
    if (/denied (the )?request|exceeded quota|failed calling webhook/.test(said)) return ADMISSION_REMEDY;
    if (reply.status === 403) {
      return `Check that the namespace ${this.namespace} exists, and bind a Role there that allows ${permission}.`;
    }
    if (isNotFound(reply, 'namespaces')) return 'Create that namespace, or set AUTOPILOT_NAMESPACE to another.';
    if (reply.status === TOO_MANY_REQUESTS) return THROTTLED_REMEDY;
    if (reply.status >= 500) return 'Check the health of the API server and its etcd.';
    return statusOf(reply)?.details?.kind ? ADMISSION_REMEDY : 'Check that this address is the Kubernetes API server.';
  }

  /** Resolves once the response's headers have come. A later error ends the response's stream. */
  private async send(call: KubernetesCall, agent: http.Agent, signal: AbortSignal): Promise<http.IncomingMessage> {
    const { url } = this.access;
    const credentials = await this.access.credentials();
    signal.throwIfAborted();
    const { method, path } = call;
    const body = call.body && JSON.stringify(call.body);
    const headers = {
      ...credentials.headers,
      accept: 'application/json',
      'user-agent': 'redis-autopilot',
      ...(body && {
        'content-type': method === 'PATCH' ? 'application/merge-patch+json' : 'application/json',
        // Node sets neither a length nor chunked encoding for the body of a DELETE.
        'content-length': Buffer.byteLength(body),
      }),
    };
    // A server's URL may have a path of its own, as behind Rancher.
    const target = url.origin + url.pathname.replace(/\/$/, '') + path;
    const options = { agent, ...credentials, method, headers, signal };
    return new Promise((resolve, reject) => {
      (url.protocol === 'https:' ? https : http).request(target, options, resolve).on('error', reject).end(body);
    });
  }
}

/** The Status object with which the API explains a failure. A proxy's error has none. */
export function statusOf(reply: ApiReply): z.infer<typeof statusSchema> | undefined {
  return statusSchema.safeParse(reply.body).data;
}

/** Whether the API itself, and not a proxy, says that an object of this resource is missing. */
export function isNotFound(reply: ApiReply, resource: string): boolean {
  return reply.status === 404 && statusOf(reply)?.details?.kind === resource;
}

async function replyOf(response: http.IncomingMessage): Promise<ApiReply> {
  return { status: response.statusCode ?? 0, headers: response.headers, body: jsonOrText(await text(response)) };
}
