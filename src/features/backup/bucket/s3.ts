import type { IncomingMessage } from 'node:http';
import type { Readable } from 'node:stream';
import {
  DeleteObjectCommand,
  GetObjectCommand,
  NoSuchKey,
  paginateListObjectsV2,
  PutObjectCommand,
  S3Client,
} from '@aws-sdk/client-s3';
import { Upload } from '@aws-sdk/lib-storage';
import type { BackupLocation } from '../../../config/sections/backup.ts';
import { bucketError, urlOf, type Bucket, type StoredObject } from './bucket.ts';

const REMEDY = 'Check that the bucket exists, and the endpoint, region and credentials.';
const CONNECT_TIMEOUT_MS = 5_000;
const SILENCE_TIMEOUT_MS = 30_000;
/** S3 takes 10,000 parts, so an object can have 160 GiB. */
const PART_BYTES = 16 << 20;

export class S3Bucket implements Bucket {
  readonly url: string;
  private readonly client: S3Client;

  constructor(
    private readonly location: Extract<BackupLocation, { kind: 's3' }>,
    endpoint: string | undefined,
  ) {
    const { env } = process;
    // The SDK warns that its later releases need a newer Node. Users cannot upgrade the bundled SDK, so the warning is
    // off.
    env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED ??= 'true';
    endpoint ??= env.AWS_ENDPOINT_URL_S3 || env.AWS_ENDPOINT_URL || undefined;
    this.url = `s3://${location.bucket}/${location.prefix}`.slice(0, -1);
    this.client = new S3Client({
      endpoint,
      forcePathStyle: endpoint !== undefined,
      region: env.AWS_REGION || env.AWS_DEFAULT_REGION || 'us-east-1',
      followRegionRedirects: true,
      // The SDK's checksums are off, since not every server knows them. The backup format has checksums of its own.
      requestChecksumCalculation: 'WHEN_REQUIRED',
      responseChecksumValidation: 'WHEN_REQUIRED',
      requestHandler: { connectionTimeout: CONNECT_TIMEOUT_MS, socketTimeout: SILENCE_TIMEOUT_MS },
    });
  }

  list(folder: string): Promise<StoredObject[]> {
    return this.attempt('list', folder, async ({ Bucket, Key: Prefix }) => {
      const objects: StoredObject[] = [];
      for await (const page of paginateListObjectsV2({ client: this.client }, { Bucket, Prefix })) {
        // A real listing names its bucket. The SDK reads any other answer with status 200, such as a web page, as an
        // empty list.
        if (page.Name === undefined) throw new Error('the answer is not that of an S3 server');
        for (const { Key = '', Size = 0 } of page.Contents ?? []) {
          objects.push({ key: Key.slice(this.location.prefix.length), bytes: Size });
        }
      }
      return objects;
    });
  }

  get(key: string): Promise<Readable | null> {
    return this.attempt('read', key, async (target) => {
      try {
        const body = (await this.client.send(new GetObjectCommand(target))).Body as IncomingMessage;
        return body.setTimeout(SILENCE_TIMEOUT_MS, () => body.destroy(new Error('the download has stalled')));
      } catch (error) {
        if (error instanceof NoSuchKey) return null;
        throw error;
      }
    });
  }

  put(key: string, Body: Buffer | Readable): Promise<void> {
    return this.attempt('write', key, async (target) => {
      const { client } = this;
      const params = { ...target, Body };
      if (Buffer.isBuffer(Body)) await client.send(new PutObjectCommand(params));
      else await new Upload({ client, params, partSize: PART_BYTES, queueSize: 2 }).done();
    });
  }

  remove(key: string): Promise<void> {
    return this.attempt(
      'delete',
      key,
      async (target) => void (await this.client.send(new DeleteObjectCommand(target))),
    );
  }

  private attempt<T>(
    verb: string,
    key: string,
    work: (target: { Bucket: string; Key: string }) => Promise<T>,
  ): Promise<T> {
    return work({ Bucket: this.location.bucket, Key: this.location.prefix + key }).catch((error: unknown) => {
      throw bucketError(verb, urlOf(this, key), error, REMEDY);
    });
  }
}
