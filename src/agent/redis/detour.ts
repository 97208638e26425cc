/** The agent's side of the detour, which adapters/redis/detour.ts explains. */
import { setTimeout as sleep } from 'node:timers/promises';
import type { RedisPlan } from '../../adapters/redis-conf/plan.ts';
import { isLoopback } from '../../base/address.ts';
import type { DetourOptions } from '../../adapters/redis/detour.ts';
import { LONGEST_WIND_DOWN_MS } from '../../adapters/redis/forwarder.ts';
import type { Steering } from '../../adapters/redis/steering.ts';
import type { Logger } from '../../base/log.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import type { Endpoint } from '../../core/model/redis.ts';

/**
 * Undefined where no detour is possible. Redis listens on loopback only during one, so the agent must reach it through
 * loopback, and clients through another address.
 */
export function detourOptions(plan: RedisPlan, announce: Endpoint, log: Logger): DetourOptions | undefined {
  const { localHost, binds, settings } = plan;
  if (!isLoopback(localHost) || isLoopback(announce.host)) return undefined;
  const repeats = new LogRateLimiter();
  const onFailure = (reason: string): void => {
    if (repeats.admit('bind'))
      log.error(`Redis listens on loopback only, and cannot get its addresses back: ${reason}.`);
  };
  const local = { host: localHost, port: settings.redisPort };
  return { local, binds, durationMs: settings.addressDelayMs, supervised: plan.program.length > 0, onFailure };
}

/**
 * Gives Redis its addresses back before the agent exits. If Redis does not answer in time, the next agent does that.
 */
export async function endDetour({ detour }: Steering, { settings }: RedisPlan): Promise<void> {
  const timeoutMs = Math.min(LONGEST_WIND_DOWN_MS, settings.stopTimeoutMs / 4);
  await Promise.race([detour?.end(), sleep(timeoutMs, undefined, { ref: false })]);
}
