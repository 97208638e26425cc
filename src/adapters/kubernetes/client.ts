import type http from 'node:http';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import * as z from 'zod';
import { UserError } from '../../base/errors.ts';
import { ApiConnections, excerpt, WATCH_WAIT_SECONDS, type ApiReply } from '../api-client/connections.ts';
import { findAccess, type KubernetesAccess } from './access.ts';
import { sendRequest } from './request.ts';

const statusSchema = z.object({
  kind: z.literal('Status'),
  message: z.string().optional(),
  reason: z.string().optional(),
  details: z.object({ kind: z.string().optional() }).optional(),
});

export interface Call {
  /** A PATCH is a merge patch. */
  readonly method: 'GET' | 'POST' | 'PATCH' | 'DELETE';
  readonly path: string;
  readonly body?: object;
}

/** Calls the Kubernetes API with a deadline and fresh credentials. A reply of any status is for the caller to judge. */
export class KubernetesClient {
  /** For messages: "the Kubernetes API at 10.96.0.1". */
  readonly server: string;
  readonly namespace: string;
  private readonly connections: ApiConnections;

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
    this.connections = new ApiConnections(access.url.protocol === 'https:', this.server, {
      unreachable: 'Check that the API server is up, and that no firewall or NetworkPolicy is in the way.',
      tls: "Check the server's address, the certificate authority and any client certificate in the kubeconfig.",
    });
  }

  call(call: Call): Promise<ApiReply> {
    return this.connections.call(async (agent, signal) => replyOf(await this.send(call, agent, signal)));
  }

  /** Passes on each event of a collection until the server ends the watch, and then gives its reply without a body. */
  watch(
    path: string,
    query: Record<string, string>,
    onEvent: (event: unknown) => void,
    cancel: AbortSignal,
  ): Promise<ApiReply> {
    const search = new URLSearchParams({ ...query, watch: 'true', timeoutSeconds: String(WATCH_WAIT_SECONDS) });
    return this.connections.watch(async (agent, signal) => {
      const response = await this.send({ method: 'GET', path: `${path}?${search}` }, agent, signal);
      if (response.statusCode !== 200) return replyOf(response);
      try {
        for await (const line of createInterface({ input: response })) onEvent(jsonOrText(line));
      } finally {
        if (!response.complete) response.destroy();
      }
      return { status: 200, headers: response.headers, body: undefined };
    }, cancel);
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

  private remedyFor(reply: ApiReply, permission: string): string {
    if (reply.status === 401) return "Renew the kubeconfig's credentials, or check the pod's service account.";
    if (reply.status === 403) {
      return `Check that the namespace ${this.namespace} exists, and bind a Role there that allows ${permission}.`;
    }
    if (isNotFound(reply, 'namespaces')) return 'Create that namespace, or set AUTOPILOT_NAMESPACE to another.';
    if (reply.status >= 500 || reply.status === 429) return 'Check the health of the API server and its etcd.';
    return statusOf(reply)?.details?.kind
      ? 'Check what admission policies and quotas the namespace has.'
      : 'Check that this address is the Kubernetes API server.';
  }

  private send({ method, path, body }: Call, agent: http.Agent, signal: AbortSignal): Promise<http.IncomingMessage> {
    const type = method === 'PATCH' ? 'application/merge-patch+json' : 'application/json';
    const payload = body && { type, text: JSON.stringify(body) };
    return sendRequest(this.access, { method, path, payload, userAgent: 'redis-autopilot' }, agent, signal);
  }
}

/** The API's own account of a failure. Nothing but the API sends one. */
export function statusOf(reply: ApiReply): z.infer<typeof statusSchema> | undefined {
  return statusSchema.safeParse(reply.body).data;
}

/** The API itself says that an object of this resource is missing. */
export function isNotFound(reply: ApiReply, resource: string): boolean {
  return reply.status === 404 && statusOf(reply)?.details?.kind === resource;
}

async function replyOf(response: http.IncomingMessage): Promise<ApiReply> {
  return { status: response.statusCode ?? 0, headers: response.headers, body: jsonOrText(await text(response)) };
}

function jsonOrText(body: string): unknown {
  try {
    return JSON.parse(body);
  } catch {
    return body;
  }
}
