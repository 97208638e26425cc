import { randomBytes } from 'node:crypto';
import pRetry from 'p-retry';
import { describeError, UserError } from '../../../base/errors.ts';
import { connectTo, infoField, type RedisTarget } from '../../lab/client.ts';
import type { RoundKeys } from '../group-under-test.ts';

const MAX_MEMORY_SHARE = 0.9;
const REMOVAL_TIMEOUT_MS = 60_000;
const WAIT_TIMEOUT_MS = 1_000;

/** The only keys that chaos touches in a deployed group: this round's set, and the last round's. */
export class ChaosKeys {
  readonly prefix = `redis-autopilot:chaos:${randomBytes(6).toString('hex')}:`;
  private made: string[] = [];

  /** The keys expire after `expiryMs`, in case chaos is killed. That must outlast a pause and the round after it. */
  constructor(private readonly expiryMs: number) {}

  /** Tries every command that a round will send, so that a refusal is not taken for a broken promise. */
  async begin(round: number, primary: RedisTarget): Promise<RoundKeys> {
    const key = `${this.prefix}${round}`;
    const redis = await connectTo(primary);
    try {
      checkRoom(await redis.info('memory'));
      await redis.unlink(key, ...this.made.slice(0, -1));
      await Promise.all([redis.scard(key), redis.smembers(key), redis.pexpire(key, this.expiryMs), redis.wait(0, 1)]);
      const earlier = this.made.slice(-1);
      this.made = [...earlier, key];
      await Promise.all([redis.sadd(key, 'first'), redis.pexpire(key, this.expiryMs)]);
      return { key, expiryMs: this.expiryMs, earlier };
    } catch (error) {
      if (error instanceof UserError) throw error;
      throw new UserError(
        `Cannot write to ${primary.name}: ${describeError(error).replace(/\.$/, '')}.`,
        'The monkey needs SADD, SCARD, SMEMBERS, PEXPIRE and UNLINK on redis-autopilot:chaos:*, and INFO and WAIT.',
      );
    } finally {
      redis.disconnect();
    }
  }

  /** Sends the removal to every member until one accepts it, since the primary may be changing. */
  async remove(members: readonly RedisTarget[]): Promise<void> {
    if (this.made.length === 0) return;
    const removeOn = async (member: RedisTarget): Promise<void> => {
      const redis = await connectTo(member);
      const needed = Math.floor(members.length / 2);
      try {
        await redis.unlink(...this.made);
        await redis.wait(needed, WAIT_TIMEOUT_MS).catch(() => {});
      } finally {
        redis.disconnect();
      }
    };
    try {
      const pace = { retries: Infinity, factor: 1, minTimeout: 500, maxRetryTime: REMOVAL_TIMEOUT_MS };
      await pRetry(() => Promise.any(members.map(removeOn)), pace);
    } catch {
      throw new UserError(
        `The monkey's keys are left, as no member took a write for ${REMOVAL_TIMEOUT_MS / 1000} s.`,
        `They expire within ${Math.ceil(this.expiryMs / 60_000)} minutes. To remove them sooner: UNLINK ${this.made.join(' ')}`,
      );
    }
  }
}

/**
 * Refuses a Redis near its `maxmemory`. It would evict the user's keys, or those of chaos, which would look like lost
 * writes.
 */
function checkRoom(info: string): void {
  const [used, limit] = [Number(infoField(info, 'used_memory')), Number(infoField(info, 'maxmemory'))];
  if (limit > 0 && used > MAX_MEMORY_SHARE * limit) {
    throw new UserError(
      `The primary uses ${Math.round((100 * used) / limit)}% of its maxmemory, so the monkey's writes could evict keys or be refused.`,
      `Raise maxmemory until less than ${100 * MAX_MEMORY_SHARE}% of it is used.`,
    );
  }
}
