import http from 'node:http';
import https from 'node:https';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { describeError } from '../../base/errors.ts';
import { withDeadline } from '../../base/deadline.ts';
import type { KubernetesAccess } from '../../adapters/kubernetes/access.ts';
import { sendRequest } from '../../adapters/kubernetes/request.ts';
import { KINDS, MANAGER, type Kind, type Live } from './objects.ts';
import type { Write } from './writes.ts';

/** Admission webhooks may take 10 s each. */
const CALL_TIMEOUT_MS = 30_000;
const WATCH_SECONDS = 60;
const PAGE_SIZE = 250;
const MOST_MESSAGE_LENGTH = 800;

const VERBS = {
  create: { method: 'POST', type: 'application/json' },
  apply: { method: 'PATCH', type: 'application/apply-patch+yaml' },
  patch: { method: 'PATCH', type: 'application/merge-patch+json' },
  delete: { method: 'DELETE', type: 'application/json' },
};

interface Call {
  /** Completes "Cannot …". */
  readonly action: string;
  readonly path: string;
  readonly query?: Record<string, string>;
  readonly method?: string;
  readonly type?: string;
  readonly body?: object;
}

/** All namespaces where it names none. */
export interface Collection {
  readonly kind: Kind;
  readonly namespace: string | undefined;
  readonly selector: string;
}

export interface WatchEvent {
  readonly type: 'ADDED' | 'MODIFIED' | 'DELETED' | 'BOOKMARK';
  readonly object: Live;
}

/** `status` is 0 where there was no answer. */
export class ApiError extends Error {
  constructor(
    action: string,
    readonly status: number,
    cause: string,
  ) {
    super(`Cannot ${action}: ${cause.slice(0, MOST_MESSAGE_LENGTH).trim().replace(/\.$/, '')}.`);
  }
}

/** The store's client suits an election: one namespace, a few connections, 2 s. This one suits many slow calls at once. */
export class Api {
  private readonly agent: http.Agent;

  constructor(private readonly access: KubernetesAccess) {
    const { Agent } = access.url.protocol === 'https:' ? https : http;
    this.agent = new Agent({ keepAlive: true, keepAliveMsecs: 30_000, timeout: 60_000 });
  }

  async get(kind: Kind, namespace: string, name: string): Promise<Live | undefined> {
    try {
      return await this.call({ action: `read the ${kind} ${name}`, path: `${pathOf(kind, namespace)}/${name}` });
    } catch (error) {
      if (error instanceof ApiError && error.status === 404) return undefined;
      throw error;
    }
  }

  async list({ kind, namespace, selector }: Collection): Promise<{ items: Live[]; resourceVersion: string }> {
    const { apiVersion, plural } = KINDS[kind];
    const items: Live[] = [];
    for (let next = ''; ;) {
      const page = await this.call<{ items: Live[]; metadata: { resourceVersion: string; continue?: string } }>({
        action: `list ${plural}`,
        path: pathOf(kind, namespace),
        query: { labelSelector: selector, limit: String(PAGE_SIZE), continue: next },
      });
      items.push(...page.items.map((item) => ({ ...item, apiVersion, kind })));
      if (!page.metadata.continue) return { items, resourceVersion: page.metadata.resourceVersion };
      next = page.metadata.continue;
    }
  }

  /** Resolves when the server ends the watch. */
  watch(collection: Collection, resourceVersion: string, onEvent: (event: WatchEvent) => void): Promise<void> {
    const { kind, namespace, selector: labelSelector } = collection;
    const action = `watch ${KINDS[kind].plural}`;
    const timeoutSeconds = String(WATCH_SECONDS);
    const query = { watch: 'true', allowWatchBookmarks: 'true', labelSelector, resourceVersion, timeoutSeconds };
    const call = { action, path: pathOf(kind, namespace), query };
    return this.exchange(call, WATCH_SECONDS * 1000 + CALL_TIMEOUT_MS, async (response) => {
      for await (const line of createInterface({ input: response })) {
        const event = JSON.parse(line) as WatchEvent | { type: 'ERROR'; object: { code: number; message: string } };
        if (event.type === 'ERROR') throw new ApiError(action, event.object.code, event.object.message);
        onEvent(event);
      }
    });
  }

  write({ verb, kind, namespace, name, subresource, body }: Write): Promise<Live> {
    const path = [pathOf(kind, namespace), verb !== 'create' && name, subresource].filter(Boolean).join('/');
    const query = { ...(verb !== 'delete' && { fieldManager: MANAGER }), ...(verb === 'apply' && { force: 'true' }) };
    return this.call({ action: `${verb} the ${kind} ${name}`, path, query, body, ...VERBS[verb] });
  }

  private call<T>(call: Call): Promise<T> {
    return this.exchange(call, CALL_TIMEOUT_MS, async (response) => JSON.parse(await text(response)) as T);
  }

  private async exchange<T>(
    call: Call,
    timeoutMs: number,
    read: (reply: http.IncomingMessage) => Promise<T>,
  ): Promise<T> {
    try {
      return await withDeadline(timeoutMs, async (signal) => {
        const response = await this.send(call, signal);
        const status = response.statusCode ?? 0;
        if (status >= 300) throw new ApiError(call.action, status, complaintIn(await text(response)) || `${status}`);
        return read(response).finally(() => response.complete || response.destroy());
      });
    } catch (error) {
      if (error instanceof ApiError) throw error;
      throw new ApiError(call.action, 0, `${describeError(error)} (the API server is ${this.access.url.host})`);
    }
  }

  private send(call: Call, signal: AbortSignal): Promise<http.IncomingMessage> {
    const { method = 'GET', type = 'application/json', body } = call;
    const path = `${call.path}?${new URLSearchParams(call.query)}`;
    const payload = body && { type, text: serialize(body) };
    return sendRequest(this.access, { method, path, payload, userAgent: MANAGER }, this.agent, signal);
  }
}

function pathOf(kind: Kind, namespace: string | undefined): string {
  const { apiVersion, plural } = KINDS[kind];
  return `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ''}/${plural}`;
}

/** An apply is read as YAML, which refuses some characters that JSON leaves bare, and takes others for line breaks. */
function serialize(body: object): string {
  const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(body).replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escape);
}

function complaintIn(body: string): string {
  try {
    return (JSON.parse(body) as { message?: string }).message ?? body;
  } catch {
    return body;
  }
}
