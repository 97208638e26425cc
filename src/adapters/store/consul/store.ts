import { setTimeout as sleep } from 'node:timers/promises';
import * as z from 'zod';
import type { UserError } from '../../../base/errors.ts';
import type { GroupRecord, StoredRecord } from '../../../core/model/record.ts';
import { parseRecord, serializeRecord } from '../../formats/record.ts';
import { WATCH_WAIT_SECONDS, type ApiReply } from '../../api-client/connections.ts';
import type { Store } from '../store.ts';
import { Watches } from '../../../base/watches.ts';
import type { ConsulClient } from '../../consul/client.ts';

const entries = z.tuple([z.object({ ModifyIndex: z.int().positive(), Value: z.string().nullable() })]);
const won = z.object({ Results: z.tuple([z.object({ KV: z.object({ ModifyIndex: z.int().positive() }) })]) });
// An ACL denial has the same status as a lost compare-and-set, so only these words tell them apart.
const lost = z.object({ Errors: z.tuple([z.object({ What: z.string().includes('index is stale') })]) });

/**
 * Between a change and the next blocking query. Changes come in bursts, as in a failover, and the members pass those
 * on to each other sooner than Consul can.
 */
const REST_MS = 100;

export function recordKeyOf(group: string): string {
  return `redis-autopilot/${group}/record`;
}

/** The record is one key, and its version is that key's ModifyIndex. */
export class ConsulStore implements Store {
  readonly description: string;
  private readonly prefix: string;
  private readonly key: string;
  private readonly watches = new Watches((report, signal) => this.follow(report, signal));

  constructor(
    private readonly client: ConsulClient,
    group: string,
  ) {
    this.prefix = `redis-autopilot/${group}/`;
    this.key = recordKeyOf(group);
    this.description = `the Consul key ${this.key}`;
  }

  async read(): Promise<StoredRecord> {
    return this.snapshotOf(await this.get());
  }

  async compareAndSet(record: GroupRecord, version: string | null): Promise<string | null> {
    // Index 0 means "if there is no key", so no version may turn into it.
    if (version !== null && !/^[1-9]\d{0,14}$/.test(version)) return null;
    const index = Number(version ?? 0);
    const value = Buffer.from(serializeRecord(record)).toString('base64');
    // Only a transaction tells the new index. Flags differ at every write, as Consul skips one that changes nothing.
    const operation = { KV: { Verb: 'cas', Key: this.key, Index: index, Flags: index, Value: value } };
    const reply = await this.client.call((api) => api.transaction.create([operation]));

    const result = won.safeParse(reply.body);
    if (reply.status === 200 && result.success) return String(result.data.Results[0].KV.ModifyIndex);
    if (reply.status === 409 && lost.safeParse(reply.body).success) return null;
    throw this.refusal(reply, 'write');
  }

  watch(onSnapshot: (snapshot: StoredRecord) => void, onError: (error: unknown) => void, signal: AbortSignal): void {
    this.watches.start(onSnapshot, onError, signal);
  }

  close(): void {
    this.watches.close();
    this.client.close();
  }

  /** Each round starts with a plain read, which keeps the compare-and-set's connection warm and gets past an index reset. */
  private async follow(report: (snapshot: StoredRecord) => void, signal: AbortSignal): Promise<void> {
    let reply = await this.get();
    report(this.snapshotOf(reply));
    const endMs = performance.now() + WATCH_WAIT_SECONDS * 1000;
    while (performance.now() < endMs) {
      const index = indexOf(reply);
      const query = { key: this.key, consistent: true, index, wait: `${WATCH_WAIT_SECONDS}s` };
      reply = await this.client.watch((api) => api.kv.get(query), signal);
      report(this.snapshotOf(reply));
      if (indexOf(reply) <= index) return;
      await sleep(REST_MS, undefined, { signal });
    }
  }

  private get(): Promise<ApiReply> {
    return this.client.call((api) => api.kv.get({ key: this.key, consistent: true }));
  }

  private snapshotOf(reply: ApiReply): StoredRecord {
    // A proxy or another service may say 404 too, but only Consul adds an index.
    if (reply.status === 404 && indexOf(reply) > 0) return { record: null, version: null };
    const found = entries.safeParse(reply.body);
    if (reply.status !== 200 || !found.success) throw this.refusal(reply, 'read');
    const [{ ModifyIndex, Value }] = found.data;
    const text = Buffer.from(Value ?? '', 'base64').toString();
    return { record: parseRecord(text, this.description), version: String(ModifyIndex) };
  }

  private refusal(reply: ApiReply, verb: string): UserError {
    return this.client.refusal(reply, `${verb} ${this.key}`, `key_prefix "${this.prefix}" { policy = "write" }`);
  }
}

export function indexOf(reply: ApiReply): number {
  return Number(reply.headers['x-consul-index']) || 0;
}
