import { PatchStrategy, type KubernetesObject, type RequestContext } from '@kubernetes/client-node';
import { ObjectSerializer } from '@kubernetes/client-node/dist/serializer.js';
import { ApiCallError, ObjectClient } from '../../adapters/kubernetes/client-node/object-client.ts';
import { THROTTLED_REMEDY, TOO_MANY_REQUESTS } from '../../adapters/kubernetes/retry-after.ts';
import type { ApiServerConfig } from '../../adapters/kubernetes/client-node/config.ts';
import { KINDS, MANAGER, type ObjectKind, type LiveObject } from './objects.ts';
import type { ObjectWrite } from './writes.ts';

/** Admission webhooks may take 10 s each. */
export const CALL_TIMEOUT_MS = 30_000;
const PAGE_SIZE = 250;
const MAX_MESSAGE_LENGTH = 800;

// Objects pass through the library as plain JSON. Its models would drop the fields of a user's spec that they do not
// know, and would give Dates from a call where a watch gives strings.
for (const [name, { apiVersion }] of Object.entries(KINDS)) {
  const [version = '', group = ''] = apiVersion.split('/').reverse();
  const unchanged = <T>(object: T): T => object;
  for (const kind of [name, `${name}List`]) {
    ObjectSerializer.registerModel({ group, version, kind }, { serialize: unchanged, deserialize: unchanged });
  }
}

/** The objects of a kind that match a label selector. Without a namespace, those of all namespaces. */
export interface ObjectQuery {
  readonly kind: ObjectKind;
  readonly namespace: string | undefined;
  readonly selector: string;
}

/** A failed call, as the log and a RedisGroup's status show it. `status` is 0 where no answer came. */
export class OperatorApiError extends Error {
  constructor(
    action: string,
    readonly status: number,
    cause: string,
  ) {
    super(`Cannot ${action}: ${cause.slice(0, MAX_MESSAGE_LENGTH).trim().replace(/\.$/, '')}.`);
  }
}

class ApplyingClient extends ObjectClient {
  /** The server reads an apply as YAML, which refuses some characters that JSON leaves bare, and breaks lines at others. */
  protected override requestPromise<T extends KubernetesObject>(request: RequestContext, type?: string): Promise<T> {
    const body = request.getBody();
    const escape = (char: string): string => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`;
    if (typeof body === 'string')
      request.setBody(body.replace(/[\u007f-\u009f\u2028\u2029\ufeff\ufffe\uffff]/g, escape));
    return super.requestPromise(request, type);
  }

  collectionPath({ kind, namespace }: ObjectQuery): Promise<string> {
    return this.specUriPath({ apiVersion: KINDS[kind].apiVersion, kind, metadata: { namespace } }, 'list');
  }
}

/** `KubernetesObjectApi` has no parameter for a subresource. */
class StatusClient extends ApplyingClient {
  protected override async specUriPath(object: KubernetesObject): Promise<string> {
    return `${await super.specUriPath(object, 'patch')}/status`;
  }
}

/** Reads the description of an API group, which every account may do. The object's name is that of the group. */
class DiscoveryClient extends ObjectClient {
  protected override async specUriPath({ metadata }: KubernetesObject): Promise<string> {
    return `/apis/${metadata?.name}`;
  }
}

/** The operator's reads and writes. Each fails with an `ApiError`. */
export class OperatorApi {
  private readonly objects: ApplyingClient;
  private readonly statuses: StatusClient;
  private readonly discovery: DiscoveryClient;

  constructor(readonly config: ApiServerConfig) {
    const options = { timeoutMs: CALL_TIMEOUT_MS, kinds: KINDS };
    this.objects = new ApplyingClient(config, options);
    this.statuses = new StatusClient(config, options);
    this.discovery = new DiscoveryClient(config, options);
  }

  async hasApiGroup(name: string): Promise<boolean> {
    try {
      await this.discovery.read({ apiVersion: 'v1', kind: 'APIGroup', metadata: { name } });
      return true;
    } catch (error) {
      if (error instanceof ApiCallError && error.status === 404) return false;
      throw this.errorOf(`look for the API group ${name}`, error);
    }
  }

  async get(kind: ObjectKind, namespace: string, name: string): Promise<LiveObject | undefined> {
    const header = { apiVersion: KINDS[kind].apiVersion, kind, metadata: { name, namespace } };
    try {
      return (await this.objects.read(header)) as unknown as LiveObject;
    } catch (error) {
      if (error instanceof ApiCallError && error.status === 404) return undefined;
      throw this.errorOf(`read the ${kind} ${name}`, error);
    }
  }

  async list({ kind, namespace, selector }: ObjectQuery): Promise<{ items: LiveObject[]; resourceVersion: string }> {
    const { apiVersion, plural } = KINDS[kind];
    const items: LiveObject[] = [];
    const _ = undefined;
    let next: string | undefined;
    try {
      for (;;) {
        const reply = await this.objects.list(apiVersion, kind, namespace, _, _, _, _, selector, PAGE_SIZE, next);
        const page = reply as unknown as {
          items: LiveObject[];
          metadata: { resourceVersion: string; continue?: string };
        };
        // The items of a list do not name their kind.
        items.push(...page.items.map((item) => ({ ...item, apiVersion, kind })));
        next = page.metadata.continue;
        if (!next) return { items, resourceVersion: page.metadata.resourceVersion };
      }
    } catch (error) {
      throw this.errorOf(`list ${plural}`, error);
    }
  }

  async write(write: ObjectWrite): Promise<LiveObject> {
    try {
      return (await this.send(write)) as LiveObject;
    } catch (error) {
      throw this.errorOf(`${write.verb} the ${write.kind} ${write.name}`, error);
    }
  }

  /** The path that a watch of these objects takes. */
  pathOf(query: ObjectQuery): Promise<string> {
    return this.objects.collectionPath(query);
  }

  /** `action` completes "Cannot …". */
  errorOf(action: string, error: unknown): OperatorApiError {
    const { status, message } = ApiCallError.of(error);
    const cause = status === 0 ? `${message} (the API server is ${this.config.url.host})` : message || `${status}`;
    return new OperatorApiError(action, status, status === TOO_MANY_REQUESTS ? `${cause} ${THROTTLED_REMEDY}` : cause);
  }

  private send({ verb, kind, namespace, name, subresource, body }: ObjectWrite): Promise<unknown> {
    const client = subresource ? this.statuses : this.objects;
    const metadata = { ...(body as KubernetesObject).metadata, name, namespace };
    const object = { ...body, apiVersion: KINDS[kind].apiVersion, kind, metadata };
    const _ = undefined;
    switch (verb) {
      case 'create':
        return client.create(object, _, _, MANAGER);
      case 'apply':
        return client.patch(object, _, _, MANAGER, true, PatchStrategy.ServerSideApply);
      case 'patch':
        return client.patch(object, _, _, MANAGER, _, PatchStrategy.MergePatch);
      case 'delete':
        return client.delete(object, _, _, _, _, _, body);
    }
  }
}
