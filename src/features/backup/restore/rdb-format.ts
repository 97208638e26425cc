import { open } from 'node:fs/promises';
import type { RedisSession } from '../../../adapters/redis/session.ts';
import { UserError } from '../../../base/errors.ts';

/** Redis and Valkey share the RDB formats up to 11. Valkey's own start at 80, and it reads none of those in between. */
const LAST_SHARED_FORMAT = 11;
const FIRST_VALKEY_FORMAT = 80;

/**
 * Throws if Redis cannot load this RDB's format. Call it before `feed`, since Redis drops its data before it reads an
 * RDB.
 */
export async function checkReadable(session: RedisSession, rdb: string): Promise<void> {
  const file = await open(rdb);
  const { buffer } = await file.read({ buffer: Buffer.alloc(9) }).finally(() => file.close());
  const format = Number(/^(?:REDIS|VALKEY)(\d+)$/.exec(buffer.toString('latin1'))?.[1]);
  const known = await session.rdbFormat();
  if (known === null) return;
  const foreign = known >= FIRST_VALKEY_FORMAT && format > LAST_SHARED_FORMAT && format < FIRST_VALKEY_FORMAT;
  if (format <= known && !foreign) return;
  throw new UserError(
    `The backup has RDB format ${format}, which this server, with format ${known}, cannot load.`,
    'Run the kind of server that made it, in the same release or a later one.',
  );
}
