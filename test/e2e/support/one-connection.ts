import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { connectTo } from '../../../src/tools/lab/client.ts';

const PAUSE_MS = 20;
/** Longer than a proxy lets a command wait, so that any failure is the proxy's. */
const REPLY_TIMEOUT_MS = 30_000;

/**
 * Counts on one connection that is never made again, since a library may hide that one was closed. Gives the function
 * that ends it, which throws if a command failed, or was lost or run twice.
 */
export async function countOnOneConnection(target) {
  const redis = await connectTo(target, REPLY_TIMEOUT_MS);
  const key = `count-${randomBytes(3).toString('hex')}`;
  let isEnding = false;
  async function count() {
    for (let expected = 1, isLast = false; !isLast; expected++) {
      await sleep(PAUSE_MS);
      isLast = isEnding;
      const reply = await redis.incr(key);
      if (reply !== expected) throw new Error(`INCR gave ${reply} in place of ${expected}.`);
    }
  }
  const counting = count().finally(() => redis.disconnect());
  counting.catch(() => {});
  return () => {
    isEnding = true;
    return counting;
  };
}
