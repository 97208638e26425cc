/** Continuous backup: one primary's writes as numbered segments, and its base files as places to start from. */
import { setTimeout as sleep } from 'node:timers/promises';
import pRetry from 'p-retry';
import { describeError } from '../../../base/errors.ts';
import type { Bucket } from '../bucket/bucket.ts';
import { nameBackup, newTag } from '../format/layout.ts';
import { putManifest, putRdb, putSegment } from '../format/objects.ts';
import { counted, counter, formatBytes, type Tell } from '../progress.ts';
import type { RedisSession } from '../../../adapters/redis/session.ts';
import { Aof, Break } from './aof.ts';
import { prune, type Retention } from './prune.ts';
import type { Source } from './snapshot.ts';
import { Tail, type Base } from './tail.ts';

const LOOK_INTERVAL_MS = 500;
/** Under heavy writes Redis rewrites every few seconds, and not each of those bases is worth keeping. */
const BASE_INTERVAL_MS = 60_000;
const PRUNE_INTERVAL_MS = 600_000;
/** Under light writes Redis hardly ever rewrites, and a restore would have to fetch ever more segments. */
const SEGMENTS_PER_BASE = 20_000;

export interface StreamOptions {
  readonly bucket: Bucket;
  readonly source: Source;
  readonly session: RedisSession;
  readonly dataDir: string;
  readonly retention: Retention;
  /** Ship what has been written, and end. */
  readonly finish: AbortSignal;
  readonly tell: Tell;
  readonly warn: Tell;
  /** A restore would now bring back every write made before this time. */
  readonly onSafe: (untilMs: number) => void;
}

/** Resolves once finished. It throws when the file can be followed no further; the caller then ends the process. */
export async function shipWrites(options: StreamOptions): Promise<void> {
  const { source, session, dataDir, finish } = options;
  while (!finish.aborted) {
    const aof = await Aof.find(session, dataDir, source.runId);
    if (aof) return new Stream(options, aof).run();
    await pause(finish);
  }
}

class Stream {
  private readonly tail: Tail;
  private readonly name;
  private nextSegment = 0;
  private lastBase = { segment: 0, count: 0, atMs: 0 };
  private prunedAtMs = -Infinity;
  private shipping: Promise<void> | null = null;
  private uploading: Promise<void> | null = null;
  private broken: Break | null = null;

  constructor(
    private readonly options: StreamOptions,
    private readonly aof: Aof,
  ) {
    this.tail = new Tail(aof);
    this.name = { ...options.source, tag: newTag() };
  }

  async run(): Promise<void> {
    const { finish } = this.options;
    await this.tail.look();
    for (let last = false; !last && !this.broken;) {
      this.startWork();
      await pause(finish);
      last = finish.aborted;
      await this.look().catch((error: unknown) => this.note(error));
    }
    await this.shipping;
    await this.shipSegments().catch((error: unknown) => this.note(error));
    if (!finish.aborted) throw new Error(`The stream ${this.name.tag} has ended, because ${this.broken?.message}.`);
    if (this.lastBase.count === 0) await this.uploading;
  }

  private async look(): Promise<void> {
    await this.tail.look();
    this.report();
    if (this.nextSegment - this.lastBase.segment < SEGMENTS_PER_BASE) return;
    this.lastBase.segment = this.nextSegment;
    await this.aof.rewrite();
  }

  private startWork(): void {
    const note = (error: unknown): void => this.note(error);
    this.shipping ??= this.shipSegments()
      .catch(note)
      .finally(() => (this.shipping = null));
    const { count, atMs } = this.lastBase;
    if (this.uploading || (count > 1 && performance.now() - atMs < BASE_INTERVAL_MS)) return;
    const base = this.tail.takeBase();
    if (!base) return;
    this.uploading = this.uploadBase(base)
      .catch(note)
      .finally(() => (this.uploading = null));
  }

  private async shipSegments(): Promise<void> {
    for (let batch; (batch = await this.tail.read());) {
      const { pieces } = batch;
      // The same bytes each time, since an attempt that seemed to fail may have landed.
      await this.persist(() => putSegment(this.options.bucket, this.name, this.nextSegment, pieces));
      await this.tail.shipped(batch, this.nextSegment++);
      this.report();
    }
  }

  private async uploadBase({ handle, next }: Base): Promise<void> {
    const { bucket, source, retention, tell } = this.options;
    const backup = nameBackup({ ...this.name, kind: 'base', atMs: next.seenAtMs });
    const stored = await this.persist(async () => {
      const count = counter(tell, `Uploading ${backup.id}`, (await handle.stat()).size);
      return putRdb(bucket, backup, counted(chunksOf(handle), count));
    }).finally(() => handle.close());
    // The base file alone is older than its name says.
    while (next.firstSegment === null || !this.tail.hasShipped(next.seenAtMs)) await sleep(50);
    const { firstSegment } = next;
    await this.persist(() => putManifest(bucket, backup, { member: source.member, ...stored, firstSegment }));
    this.lastBase = { segment: firstSegment, count: this.lastBase.count + 1, atMs: performance.now() };
    this.report();
    tell(`Continuous backup goes on from ${backup.id}: ${formatBytes(stored.bytes)} in ${bucket.url}.`);

    if (performance.now() - this.prunedAtMs < PRUNE_INTERVAL_MS) return;
    this.prunedAtMs = performance.now();
    await prune(bucket, source, retention);
  }

  /** Tries until the bucket is back, or until the stream has broken, which frees the files that it holds. */
  private persist<T>(upload: () => Promise<T>): Promise<T> {
    return pRetry(upload, {
      retries: Infinity,
      minTimeout: 100,
      maxTimeout: 1000,
      onFailedAttempt: ({ error }) => this.note(error),
      shouldRetry: () => !this.broken || this.options.finish.aborted,
    });
  }

  private report(): void {
    if (this.lastBase.count > 0) this.options.onSafe(this.tail.shippedUntilMs);
  }

  private note(error: unknown): void {
    if (error instanceof Break) this.broken ??= error;
    else if (!this.options.finish.aborted) this.options.warn(describeError(error));
  }
}

/** Unlike a read stream, this leaves the file open for another attempt. */
async function* chunksOf(handle: Base['handle']): AsyncGenerator<Buffer> {
  for (let position = 0; ;) {
    const { buffer, bytesRead } = await handle.read({ buffer: Buffer.allocUnsafe(1 << 20), position });
    if (bytesRead === 0) return;
    position += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}

function pause(signal: AbortSignal): Promise<void> {
  return sleep(LOOK_INTERVAL_MS, undefined, { signal }).catch(() => undefined);
}
