import { UserError } from '../../../base/errors.ts';
import type { Bucket } from '../bucket/bucket.ts';
import { nameBackup, newTag, type Backup } from '../format/layout.ts';
import { putManifest, putRdb } from '../format/objects.ts';
import { counted, progressCounter, formatBytes, type LogLine } from '../progress.ts';
import { RedisSession, type RedisLogin, type InfoReader } from '../../../adapters/redis/session.ts';
import { pullRdb } from './pull.ts';
import type { BackupSource } from './source.ts';

export async function takeSnapshot(
  bucket: Bucket,
  source: BackupSource,
  access: RedisLogin,
  logInfo: LogLine,
): Promise<Backup> {
  const info = await checkIdentity(source, access);
  const pull = await pullRdb(access, info('valkey_version'));
  try {
    // Redis is checked again, since it may have restarted with no data just before PSYNC.
    await checkIdentity(source, access);
    const backup = nameBackup({ ...source, kind: 'snapshot', atMs: pull.atMs, tag: newTag() });
    const stored = await putRdb(
      bucket,
      backup,
      counted(pull.rdb, progressCounter(logInfo, `Reading from ${source.member}`)),
    );
    await putManifest(bucket, backup, { member: source.member, ...stored, offset: pull.offset });
    logInfo(`Took the snapshot ${backup.id} from ${source.member}: ${formatBytes(stored.bytes)} in ${bucket.url}.`);
    return backup;
  } finally {
    pull.close();
  }
}

async function checkIdentity({ runId, member }: BackupSource, access: RedisLogin): Promise<InfoReader> {
  const session = new RedisSession(access);
  const info = await session.info().finally(() => session.close());
  if (info('run_id') !== runId) throw new UserError(`The Redis of ${member} has restarted.`, 'Try again.');
  return info;
}
