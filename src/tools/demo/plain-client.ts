import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';
import { ask, type RedisTarget } from '../lab/client.ts';
import { waitFor } from '../lab/wait.ts';

const PAUSE_MS = 2;
const WRITES_OF_PROGRESS = 20;

export interface PlainClientAudit {
  readonly acknowledged: number;
  readonly lost: number;
  /** Commands that failed, and errors that the library raised about its connection. */
  readonly errors: number;
  readonly closed: number;
  readonly slowestMs: number;
}

/** An application that knows one address and nothing of failovers. It writes without end, and counts what it notices. */
export class PlainClient {
  private readonly redis: Redis;
  private readonly key = `plain:${randomUUID()}`;
  private readonly acknowledged: string[] = [];
  private readonly noticed = { errors: 0, closed: 0, slowestMs: 0 };
  private readonly writing: Promise<void>;
  private stopping = false;

  constructor({ host, redisPort }: RedisTarget) {
    this.redis = new Redis(redisPort, host);
    this.redis.on('error', () => this.noticed.errors++).on('close', () => this.noticed.closed++);
    this.writing = this.write();
  }

  async progress(): Promise<void> {
    const goal = this.acknowledged.length + WRITES_OF_PROGRESS;
    await waitFor('writes through the proxy', () => this.acknowledged.length >= goal);
  }

  /** Stops, and compares what was acknowledged with what the primary itself holds. */
  async audit(primary: RedisTarget): Promise<PlainClientAudit> {
    this.stopping = true;
    await this.writing;
    const survivors = new Set((await ask(primary, 'SMEMBERS', this.key)) as string[]);
    const lost = this.acknowledged.filter((id) => !survivors.has(id)).length;
    return { acknowledged: this.acknowledged.length, lost, ...this.noticed };
  }

  close(): void {
    this.stopping = true;
    this.redis.disconnect();
  }

  private async write(): Promise<void> {
    for (let id = 0; !this.stopping; id++) {
      const sentAtMs = performance.now();
      await this.redis.sadd(this.key, id).then(
        () => this.acknowledged.push(String(id)),
        () => this.noticed.errors++,
      );
      this.noticed.slowestMs = Math.max(this.noticed.slowestMs, performance.now() - sentAtMs);
      await sleep(PAUSE_MS);
    }
  }
}
