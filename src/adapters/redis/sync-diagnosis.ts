import { statfs } from 'node:fs/promises';
import type { Diagnosis } from '../../core/io.ts';
import type { Credentials } from '../../config/credentials/keyring.ts';
import { infoField } from './client.ts';
import { queryRemote, type Resolve, type RemoteQuery } from './query-remote.ts';

const MIB = 2 ** 20;

/** Why full syncs from a primary fail, judged by the primary's INFO and this member's free disk space. */
export async function diagnoseSync(
  primary: RemoteQuery,
  keys: Credentials,
  resolve: Resolve,
  dataDir: string,
): Promise<Diagnosis | null> {
  const [answer, disk] = await Promise.all([
    queryRemote(primary, keys, resolve, [['INFO']]),
    statfs(dataDir).catch(() => null),
  ]);
  const field = (name: string): string => infoField(String(answer?.replies[0]), name);
  const freeBytes = disk ? disk.bavail * disk.bsize : Infinity;
  if (freeBytes < Number(field('used_memory_dataset'))) {
    const cause = `its disk has ${Math.floor(freeBytes / MIB)} MiB free, which is less than the data takes`;
    return { cause, remedy: `Make room in ${dataDir}.` };
  }
  if (Number(field('client_output_buffer_limit_disconnections')) > 0) {
    const cause = 'the primary cuts them off, as more is written meanwhile than its output buffer limit allows';
    return { cause, remedy: "Raise the primary's `client-output-buffer-limit replica`." };
  }
  if (field('rdb_last_bgsave_status') !== 'err') return null;
  return { cause: 'the primary cannot make a snapshot', remedy: "See the primary's log, memory and disk." };
}
