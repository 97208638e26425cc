import * as z from 'zod';
import { describeError } from '../../base/errors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Remote, Source } from './source.ts';

export interface Location {
  readonly endpoint: Endpoint;
  /** The Sentinels' `config-epoch`. */
  readonly epoch: number;
  /** How long the source may leave its Sentinels unanswered, or null if none are known. */
  readonly downAfterMs: number | null;
}

const addressReply = z.tuple([z.string().min(1), z.coerce.number().int().min(1).max(65535)]);

/** Finds the source's primary. */
export class Locator {
  private readonly sentinels: readonly Remote[];
  private last: Location | null = null;

  constructor(private readonly source: Source) {
    this.sentinels = source.url.kind === 'sentinel' ? source.url.sentinels.map((each) => source.sentinel(each)) : [];
  }

  /** Throws when no Sentinel names it. */
  async locate(): Promise<Location> {
    const { url } = this.source;
    if (url.kind === 'redis') return { endpoint: url.endpoint, epoch: 0, downAfterMs: null };
    const results = await Promise.allSettled(this.sentinels.map((sentinel) => askSentinel(sentinel, url.masterName)));
    const answers = results.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
    const failures = results.flatMap((result) => (result.status === 'rejected' ? [describeError(result.reason)] : []));
    const [newest] = answers.sort((a, b) => b.epoch - a.epoch);
    if (!newest) throw new Error(`no Sentinel names the primary of ${url.masterName} (${failures.join('; ')})`);
    // A Sentinel that missed a failover must not lead back to the old primary. If all say so, they were set up anew.
    if (!this.last || newest.epoch >= this.last.epoch || failures.length === 0) this.last = newest;
    return this.last;
  }

  close(): void {
    for (const sentinel of this.sentinels) sentinel.close();
  }
}

/** In a failover only the second command names the new primary, and it must not be older than the epoch. */
async function askSentinel(sentinel: Remote, name: string): Promise<Location> {
  const [fields, named] = await sentinel.ask(
    ['SENTINEL', 'MASTER', name],
    ['SENTINEL', 'GET-MASTER-ADDR-BY-NAME', name],
  );
  const address = addressReply.safeParse(named);
  if (!address.success || !Array.isArray(fields)) throw new Error(`${sentinel.address}: it knows of none`);
  const field = (key: string): number => Number(fields[fields.lastIndexOf(key) + 1]) || 0;
  const [host, port] = address.data;
  return { endpoint: { host, port }, epoch: field('config-epoch'), downAfterMs: field('down-after-milliseconds') };
}
