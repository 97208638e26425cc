import * as z from 'zod';
import type { ApiReply } from '../../../adapters/api-client/connections.ts';
import { isNotFound, type KubernetesCall, type KubernetesClient } from '../../../adapters/kubernetes/client.ts';
import type { metadataSchema } from '../../../adapters/kubernetes/schemas.ts';
import { FailedChange, SetupError } from '../errors.ts';

type Metadata = z.infer<typeof metadataSchema>;

interface Body {
  readonly metadata: object;
}

/** The objects of one kind in the agent's namespace. A write gives false if another writer came first. */
export class NamespacedResource<T> {
  private readonly path: string;

  constructor(
    private readonly client: KubernetesClient,
    apiVersion: string,
    private readonly plural: string,
    private readonly schema: z.ZodType<T>,
  ) {
    this.path = `/${apiVersion === 'v1' ? 'api' : 'apis'}/${apiVersion}/namespaces/${client.namespace}/${plural}`;
  }

  async get(name: string): Promise<T | null> {
    const reply = await this.client.call({ method: 'GET', path: `${this.path}/${name}` });
    if (isNotFound(reply, this.plural)) return null;
    const found = this.schema.safeParse(reply.body);
    if (reply.status === 200 && found.success) return found.data;
    throw this.refusal(reply, 'get');
  }

  async list(labelSelector: string): Promise<T[]> {
    const path = `${this.path}?${new URLSearchParams({ labelSelector })}`;
    const reply = await this.client.call({ method: 'GET', path });
    const found = z.object({ items: z.array(this.schema) }).safeParse(reply.body);
    if (reply.status === 200 && found.success) return found.data.items;
    throw this.refusal(reply, 'list');
  }

  create(body: Body): Promise<boolean> {
    return this.write('create', { method: 'POST', path: this.path, body });
  }

  /** The patch applies only if the object is unchanged since it was read. */
  patch({ name, resourceVersion }: Metadata, change: Body): Promise<boolean> {
    const body = { ...change, metadata: { ...change.metadata, resourceVersion } };
    return this.write('patch', { method: 'PATCH', path: `${this.path}/${name}`, body });
  }

  delete({ name, uid, resourceVersion }: Pick<Metadata, 'name'> & Partial<Metadata>): Promise<boolean> {
    const body = { preconditions: { uid, resourceVersion } };
    return this.write('delete', { method: 'DELETE', path: `${this.path}/${name}`, body });
  }

  private async write(verb: string, call: KubernetesCall): Promise<boolean> {
    const reply = await this.client.call(call);
    if (reply.status === 409 || isNotFound(reply, this.plural)) return false;
    if (reply.status >= 300) throw this.refusal(reply, verb);
    return true;
  }

  private refusal(reply: ApiReply, verb: string): Error {
    const error = this.client.refusal(reply, `${verb} ${this.plural}`, `${verb} on ${this.plural}`);
    if (reply.status === 403) return new SetupError('denied', error);
    return verb === 'get' || verb === 'list' ? error : new FailedChange(error);
  }
}
