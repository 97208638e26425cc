import type { RedisPlan } from '../../adapters/redis-conf/plan.ts';
import type { RedisCommand } from '../../adapters/redis/client.ts';
import { END_WITHOUT_SAVE, sendToBusyRedis, STOP_SCRIPT } from '../../adapters/redis/busy-redis.ts';
import { describeError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';

/** Commands for a Redis that is stuck in a script. Each goes over a new connection, and a failure is only logged. */
export class BusyRedis {
  private readonly repeats = new LogRateLimiter();

  constructor(
    private readonly plan: RedisPlan,
    private readonly log: Logger,
  ) {}

  stopScript(): void {
    this.send(STOP_SCRIPT);
  }

  endWithoutSave(): void {
    this.send(END_WITHOUT_SAVE);
  }

  private send(commands: readonly RedisCommand[]): void {
    const { localHost: host, settings } = this.plan;
    sendToBusyRedis({ host, port: settings.redisPort }, keyringOf(settings).current, commands).catch(
      (error: unknown) => {
        if (this.repeats.admit('rescue')) this.log.warn(`Cannot reach the busy Redis: ${describeError(error)}`);
      },
    );
  }
}
