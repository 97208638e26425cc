/** Compares the source with this member's Redis. A replica skips what it cannot run, and says nothing of it. */
import { canRead } from '../../core/model/server-versions.ts';
import {
  configValue,
  infoField,
  serverNameIn,
  type RedisCommand,
  type RedisReply,
} from '../../adapters/redis/client.ts';
import type { Remote } from './source.ts';

export interface Likeness {
  /** Completes "The source". Null if none is found, which is also so where the source will not tell. */
  readonly difference: string | null;
  readonly fullSyncs: number | undefined;
}

export async function compare(
  source: Remote,
  askOwn: (commands: RedisCommand[]) => Promise<readonly RedisReply[]>,
): Promise<Likeness> {
  const [ownInfo, ownDatabases] = await askOwn([['INFO'], ['CONFIG', 'GET', 'databases']]);
  const databases = configValue(ownDatabases);
  // Hosted services deny CONFIG, and still let a client select a database.
  const [info, selected] = await source.send(['INFO'], ['SELECT', databases]);
  const [own, theirs] = [String(ownInfo), typeof info === 'string' ? info : ''];
  const missing = modulesIn(theirs).filter((name) => !modulesIn(own).includes(name));
  const [ownServer, theirServer] = [serverNameIn(own), serverNameIn(theirs)];
  const differences = [
    missing.length > 0 && `has modules that the standby lacks (${missing.join(', ')})`,
    selected === 'OK' && `has more databases than the standby's ${databases}`,
    theirs !== '' &&
      !canRead(ownServer, theirServer) &&
      `runs ${theirServer}, which is newer than the standby's ${ownServer}`,
  ].filter(Boolean);
  const fullSyncs = infoField(theirs, 'sync_full');
  return { difference: differences.join(', and ') || null, fullSyncs: fullSyncs ? Number(fullSyncs) : undefined };
}

function modulesIn(info: string): string[] {
  return Array.from(info.matchAll(/^module:name=([^,]+),/gm), ([, name = '']) => name);
}
