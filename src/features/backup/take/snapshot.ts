import { UserError } from '../../../base/errors.ts';
import type { Endpoint } from '../../../core/model/redis.ts';
import type { Bucket } from '../bucket/bucket.ts';
import { nameBackup, newTag, type Backup, type Owner } from '../format/layout.ts';
import { putManifest, putRdb } from '../format/objects.ts';
import { counted, counter, formatBytes, type Tell } from '../progress.ts';
import { RedisSession, type RedisLogin, type Info } from '../../../adapters/redis/session.ts';
import { pullRdb } from './pull.ts';

/** A member's Redis, as the record knows it. */
export interface Source extends Owner {
  readonly member: string;
  readonly epoch: number;
  readonly runId: string;
  readonly endpoint: Endpoint;
}

export async function takeSnapshot(bucket: Bucket, source: Source, access: RedisLogin, tell: Tell): Promise<Backup> {
  const info = await checkIdentity(source, access);
  const pull = await pullRdb(access, info('valkey_version'));
  try {
    // It may have restarted, blank, in between.
    await checkIdentity(source, access);
    const backup = nameBackup({ ...source, kind: 'snapshot', atMs: pull.atMs, tag: newTag() });
    const stored = await putRdb(bucket, backup, counted(pull.rdb, counter(tell, `Reading from ${source.member}`)));
    await putManifest(bucket, backup, { member: source.member, ...stored });
    tell(`Took the snapshot ${backup.id} from ${source.member}: ${formatBytes(stored.bytes)} in ${bucket.url}.`);
    return backup;
  } finally {
    pull.close();
  }
}

async function checkIdentity({ runId, member }: Source, access: RedisLogin): Promise<Info> {
  const session = new RedisSession(access);
  const info = await session.info().finally(() => session.close());
  if (info('run_id') !== runId) throw new UserError(`The Redis of ${member} has restarted.`, 'Try again.');
  return info;
}
