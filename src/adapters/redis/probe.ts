import type { Credentials } from '../../config/credentials/keyring.ts';
import { infoField } from './client.ts';
import { PROBE_KEY } from './users.ts';
import { queryRemote, type Resolve, type RemoteQuery } from './query-remote.ts';

/**
 * The run id of another member's Redis if it is a primary that would accept a write, else null.
 * PERSIST is refused whenever a write would be, and changes nothing when its key does not exist. INFO does not show
 * a fence, and CONFIG GET, which does, would also show the Redis password.
 */
export async function probe(
  target: RemoteQuery,
  keys: Pick<Credentials, 'secrets' | 'tls'>,
  resolve: Resolve,
): Promise<string | null> {
  const [written, info] = (await queryRemote(target, keys, resolve, [['PERSIST', PROBE_KEY], ['INFO']]))?.replies ?? [];
  if (typeof written !== 'number' || typeof info !== 'string') return null;
  return infoField(info, 'role') === 'master' ? infoField(info, 'run_id') : null;
}
