import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { ask } from '../../src/tools/lab/client.ts';
import { auditWrites } from '../../src/tools/lab/write-audit.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';

/** An application: ioredis in Sentinel mode. Its default delays would outweigh a failover, so they are short. */
export class SentinelClient {
  #key = `client:${randomUUID()}`;
  #writes = [];
  #stopped = false;

  constructor({ sentinels, name }, intervalMs) {
    this.redis = new Redis({
      ...{ sentinels, name, failoverDetector: true, maxRetriesPerRequest: null },
      ...{ connectTimeout: 250, sentinelCommandTimeout: 250, disconnectTimeout: 0 },
      ...{ retryStrategy: () => 10, sentinelRetryStrategy: () => 10 },
      reconnectOnError: (error) => error.message.includes('READONLY') && 2,
    });
    // It reconnects by itself, and what that costs shows as a gap.
    this.redis.on('error', () => {});
    void this.#write(intervalMs);
  }

  progress(member) {
    const sinceMs = performance.now();
    const arrived = () => this.#writes.at(-1)?.sentAtMs > sinceMs && this.#writes.at(-1).port === member.redisPort;
    return waitFor('ioredis to write to the primary', arrived);
  }

  async verdict(primary) {
    this.stop();
    const writes = this.#writes;
    const history = { writes, refusals: [], fromMs: writes[0].ackedAtMs, toMs: writes.at(-1).ackedAtMs };
    return auditWrites(history, new Set(await ask(primary, 'SMEMBERS', this.#key)));
  }

  stop() {
    this.#stopped = true;
    this.redis.disconnect();
  }

  async #write(intervalMs) {
    for (let id = 0; !this.#stopped; id++) {
      const sentAtMs = performance.now();
      const acknowledged = await this.redis.sadd(this.#key, id).then(
        () => !this.#stopped,
        () => false,
      );
      const port = this.redis.stream?.remotePort;
      if (acknowledged) this.#writes.push({ id: String(id), port, sentAtMs, ackedAtMs: performance.now() });
      await sleep(intervalMs);
    }
  }
}
