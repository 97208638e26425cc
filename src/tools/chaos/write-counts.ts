import { connectTo, type RedisTarget } from '../lab/client.ts';

/** How many writes of each round a member holds. Every round writes to a set of its own, and no write is removed. */
export type WriteCounts = ReadonlyMap<string, number>;

export async function countWrites(target: RedisTarget, keys: readonly string[]): Promise<WriteCounts> {
  const redis = await connectTo(target);
  try {
    return new Map(await Promise.all(keys.map(async (key) => [key, await redis.scard(key)] as const)));
  } finally {
    redis.disconnect();
  }
}

/** How many of the writes counted in `earlier` are not in `later`. */
export function missingWrites(earlier: WriteCounts, later: WriteCounts): number {
  return [...earlier].reduce((sum, [key, count]) => sum + Math.max(0, count - (later.get(key) ?? 0)), 0);
}
