/**
 * Writes and reads the three kinds of object: a manifest, a compressed RDB and a segment. Every read is checked for
 * damage.
 */
import { createHash } from 'node:crypto';
import { PassThrough, Readable, type Writable } from 'node:stream';
import { finished, pipeline } from 'node:stream/promises';
import { promisify } from 'node:util';
import { createGunzip, createGzip, gunzip, gzip } from 'node:zlib';
import * as z from 'zod';
import { describeError, errorCode, UserError } from '../../../base/errors.ts';
import { bucketError, urlOf, type Bucket } from '../bucket/bucket.ts';
import { counted } from '../progress.ts';
import { FORMAT, manifestKey, rdbKey, segmentKey, type Backup, type BackupOwner, type Segment } from './layout.ts';

/** Higher levels take several times as long, and gain little on data that Redis has compressed already. */
const GZIP = { level: 1, chunkSize: 256 << 10 };
export const SEGMENT_BYTES = 4 << 20;
const MAX_OBJECT_BYTES = 2 * SEGMENT_BYTES;

const count = z.int().nonnegative();

const manifestSchema = z.looseObject({
  id: z.string(),
  member: z.string(),
  /** `sha256` and `bytes` describe the compressed RDB, as it is stored. */
  sha256: z.string(),
  bytes: count,
  rdbBytes: count,
  /** For a base: the segment that follows it. */
  firstSegment: count.optional(),
  /** For a snapshot: its replication offset. The first release wrote none. */
  offset: count.optional(),
});

const headerSchema = z.looseObject({ tag: z.string(), index: count, marks: z.array(z.tuple([count, count])) });

export type BackupManifest = z.infer<typeof manifestSchema>;
export type StoredRdb = Pick<BackupManifest, 'sha256' | 'bytes' | 'rdbBytes'>;

/** Bytes of the append-only file, all of which had been written by `atMs`. */
export interface AofPiece {
  readonly atMs: number;
  readonly data: Buffer;
}

/** The bucket works, but an object in it is not as it was written. */
export class DamageError extends UserError {
  constructor(url: string, what: string, remedy = 'Choose another backup from `redis-autopilot backup list`.') {
    super(`${url} is damaged: ${what}.`, remedy);
  }
}

export function newerFormat(url: string, format: number): UserError {
  return new UserError(
    `${url} has backup format ${format}, and this release reads format ${FORMAT}.`,
    'Use a newer release of redis-autopilot.',
  );
}

/** If `rdb` throws, no object appears. */
export async function putRdb(bucket: Bucket, backup: Backup, rdb: AsyncIterable<Buffer>): Promise<StoredRdb> {
  const [plain, packed] = [new Meter(), new Meter(createHash('sha256'))];
  const body = new PassThrough();
  let failure: unknown;
  const packing = pipeline(plain.pass(rdb), createGzip(GZIP), packed.pass, body).catch((error) => (failure = error));
  try {
    await bucket.put(rdbKey(backup), body);
  } catch (error) {
    throw failure instanceof UserError ? failure : error;
  } finally {
    body.destroy();
  }
  await packing;
  return { sha256: packed.digest(), bytes: packed.bytes, rdbBytes: plain.bytes };
}

/** Writes the uncompressed RDB to `sink`. The RDB is whole only if this resolves. */
export async function getRdb(
  bucket: Bucket,
  backup: Backup,
  manifest: BackupManifest,
  sink: Writable,
  count: (bytes: number) => void,
): Promise<void> {
  const url = urlOf(bucket, rdbKey(backup));
  const packed = new Meter(createHash('sha256'));
  await pipeline(packed.pass(counted(download(bucket, rdbKey(backup)), count)), createGunzip(GZIP), sink).catch(
    (error: unknown) => {
      throw errorCode(error)?.startsWith('Z_') ? new DamageError(url, describeError(error)) : error;
    },
  );
  if (packed.digest() !== manifest.sha256) throw new DamageError(url, 'its checksum is not that in its manifest');
}

/** The checksum and size of an RDB as it is stored. */
export async function measureRdb(bucket: Bucket, backup: Backup): Promise<Pick<StoredRdb, 'sha256' | 'bytes'>> {
  const packed = new Meter(createHash('sha256'));
  await finished(Readable.from(packed.pass(download(bucket, rdbKey(backup)))).resume());
  return { sha256: packed.digest(), bytes: packed.bytes };
}

/** A backup exists once its manifest does, so the manifest is written last. */
export function putManifest(bucket: Bucket, backup: Backup, details: Omit<BackupManifest, 'id'>): Promise<void> {
  const manifest = { format: FORMAT, id: backup.id, ...details };
  return bucket.put(manifestKey(backup), Buffer.from(`${JSON.stringify(manifest, null, 2)}\n`));
}

export async function getManifest(bucket: Bucket, backup: Backup): Promise<BackupManifest> {
  const url = urlOf(bucket, manifestKey(backup));
  const manifest = parse(url, manifestSchema, await getSmall(bucket, manifestKey(backup)));
  if (manifest.id !== backup.id) throw new DamageError(url, 'it is the manifest of another backup');
  if (backup.kind === 'base' && manifest.firstSegment === undefined) throw new DamageError(url, 'it names no segment');
  return manifest;
}

type Stream = BackupOwner & { readonly tag: string };

export async function putSegment(bucket: Bucket, stream: Stream, index: number, pieces: AofPiece[]): Promise<void> {
  const marks = pieces.map(({ atMs, data }) => [atMs, data.length]);
  const header = Buffer.from(`${JSON.stringify({ format: FORMAT, tag: stream.tag, index, marks })}\n`);
  const body = await promisify(gzip)(Buffer.concat([header, ...pieces.map(({ data }) => data)]), { level: GZIP.level });
  await bucket.put(segmentKey(stream, segmentOf(index, pieces)), body);
}

export function segmentOf(index: number, pieces: readonly AofPiece[]): Segment {
  return { index, fromMs: pieces[0]?.atMs ?? 0, toMs: pieces.at(-1)?.atMs ?? 0 };
}

export async function getSegment(bucket: Bucket, stream: Stream, segment: Segment): Promise<AofPiece[]> {
  const key = segmentKey(stream, segment);
  const url = urlOf(bucket, key);
  const packed = await getSmall(bucket, key);
  const content = await promisify(gunzip)(packed, { maxOutputLength: MAX_OBJECT_BYTES }).catch((error: unknown) => {
    throw new DamageError(url, describeError(error));
  });
  let offset = content.indexOf('\n') + 1;
  const { tag, index, marks } = parse(url, headerSchema, content.subarray(0, offset));
  if (tag !== stream.tag || index !== segment.index) throw new DamageError(url, 'it belongs elsewhere');
  const pieces = marks.map(([atMs, bytes]) => ({ atMs, data: content.subarray(offset, (offset += bytes)) }));
  if (offset !== content.length) throw new DamageError(url, 'its length is not that in its header');
  return pieces;
}

/** A missing object is damage. A download that breaks off is not: it counts as a failure of the bucket. */
async function* download(bucket: Bucket, key: string): AsyncGenerator<Buffer> {
  const body: Readable | null = await bucket.get(key);
  if (!body) throw new DamageError(urlOf(bucket, key), 'it is missing');
  try {
    for await (const chunk of body) yield chunk as Buffer;
  } catch (error) {
    throw errorCode(error)?.startsWith('Z_') ? error : bucketError('read', urlOf(bucket, key), error, 'Try again.');
  }
}

async function getSmall(bucket: Bucket, key: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of download(bucket, key)) {
    if ((bytes += chunk.length) > MAX_OBJECT_BYTES) throw new DamageError(urlOf(bucket, key), 'it is too large');
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

function parse<T>(url: string, schema: z.ZodType<T>, bytes: Buffer): T {
  let json: unknown;
  try {
    json = JSON.parse(new TextDecoder().decode(bytes));
  } catch {
    throw new DamageError(url, 'it is not JSON');
  }
  const format = z.object({ format: count }).safeParse(json).data?.format ?? 0;
  if (format > FORMAT) throw newerFormat(url, format);
  const { data } = schema.safeParse(json);
  if (format !== FORMAT || !data) throw new DamageError(url, 'a field is missing or does not fit');
  return data;
}

class Meter {
  bytes = 0;

  constructor(private readonly hash?: ReturnType<typeof createHash>) {}

  readonly pass = async function* (this: Meter, chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    for await (const chunk of chunks) {
      this.bytes += chunk.length;
      this.hash?.update(chunk);
      yield chunk;
    }
  }.bind(this);

  digest(): string {
    return this.hash?.digest('hex') ?? '';
  }
}
