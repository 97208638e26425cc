import { randomUUID } from 'node:crypto';
import type { Redis } from 'ioredis';
import { describeError } from '../../base/errors.ts';
import { ask, connectTo, infoField, type RedisTarget } from './client.ts';
import {
  auditWrites,
  type WriteHistory,
  type RefusedWrite,
  type WriteAudit,
  type AcknowledgedWrite,
} from './write-audit.ts';
import { waitFor } from './wait.ts';

/** How often a member is tried that is not expected to take writes, and how often a dead one is dialled. */
const SLOW_MS = 25;
const REPLY_TIMEOUT_MS = 5_000;
const WAIT_TIMEOUT_MS = 250;

export interface WriterOptions {
  /** Asked again and again, as members come and go. */
  readonly targets: () => readonly RedisTarget[];
  /** The pause between writes on one connection, and so the precision of a measured outage. */
  readonly intervalMs?: number;
  /** The set that is written to. The default is a new one. */
  readonly key?: string;
  /** Every write has the key expire this much later. */
  readonly expiryMs?: number;
}

/** One connection with one write out at a time. A member has two, so that a slow `WAIT` does not hide its writes. */
interface WriterConnection {
  readonly target: RedisTarget;
  readonly confirms: boolean;
  redis: Redis | null;
  busy: Promise<void> | null;
  triedAtMs: number;
  dialledAtMs: number;
}

/** Writes to every member, as clients with stale addresses would, and records each write that is acknowledged. */
export class Writer {
  private readonly key: string;
  private readonly writes: AcknowledgedWrite[] = [];
  private readonly refusals: RefusedWrite[] = [];
  private readonly connections = new Map<string, WriterConnection[]>();
  private readonly intervalMs: number;
  private readonly ticker: NodeJS.Timeout;
  private readonly startedAtMs = performance.now();
  private stoppedAtMs: number | null = null;
  private nextId = 0;

  constructor(private readonly options: WriterOptions) {
    this.key = options.key ?? `writes:${randomUUID()}`;
    this.intervalMs = options.intervalMs ?? 2;
    this.ticker = setInterval(() => this.tick(), this.intervalMs);
  }

  get history(): WriteHistory {
    const fromMs = this.writes[0]?.ackedAtMs ?? this.startedAtMs;
    return { writes: this.writes, refusals: this.refusals, fromMs, toMs: this.stoppedAtMs ?? performance.now() };
  }

  /** Waits for writes sent from now on to be acknowledged, and gives the member that took the last. */
  async progress(count = 20, signal?: AbortSignal): Promise<string> {
    const [seen, sinceMs] = [this.writes.length, performance.now()];
    const enough = (): AcknowledgedWrite | undefined =>
      this.writes.slice(seen).filter((w) => w.sentAtMs > sinceMs)[count - 1];
    return (await waitFor(`${count} acknowledged writes`, enough, { signal })).member;
  }

  async stop(): Promise<void> {
    clearInterval(this.ticker);
    this.stoppedAtMs ??= performance.now();
    const connections = [...this.connections.values()].flat();
    // A write that is out stays unacknowledged, and so may survive or not.
    for (const connection of connections) connection.redis?.disconnect();
    await Promise.all(connections.map((connection) => Promise.resolve(connection.busy)));
  }

  /** The ids of the writes that a member holds. */
  async survivors(target: RedisTarget): Promise<Set<string>> {
    return new Set((await ask(target, 'SMEMBERS', this.key)) as string[]);
  }

  /** Stops, and compares all that was written with what this member holds. */
  async audit(primary: RedisTarget): Promise<WriteAudit> {
    await this.stop();
    return auditWrites(this.history, await this.survivors(primary));
  }

  private tick(): void {
    const nowMs = performance.now();
    const latest = this.writes.at(-1);
    // In an outage all members are tried at full speed, easing off to one hundredth of its length so far.
    const quietMs = nowMs - (latest?.ackedAtMs ?? this.startedAtMs);
    const searchMs = quietMs < 2 * this.intervalMs ? SLOW_MS : Math.min(quietMs / 100, SLOW_MS);
    for (const target of this.options.targets()) {
      for (const connection of this.connectionsTo(target)) {
        const serving = target.name === latest?.member && quietMs < SLOW_MS;
        const pauseMs = serving ? 0 : connection.confirms ? SLOW_MS : searchMs;
        if (connection.busy || nowMs - connection.triedAtMs < pauseMs) continue;
        if (!connection.redis && nowMs - connection.dialledAtMs < SLOW_MS) continue;
        connection.triedAtMs = nowMs;
        connection.busy = this.write(connection)
          .catch((error: unknown) => this.fail(connection, error))
          .finally(() => (connection.busy = null));
      }
    }
  }

  private connectionsTo(target: RedisTarget): WriterConnection[] {
    const idle = { target, redis: null, busy: null, triedAtMs: -Infinity, dialledAtMs: -Infinity };
    const connections = this.connections.get(target.name) ?? [false, true].map((confirms) => ({ ...idle, confirms }));
    this.connections.set(target.name, connections);
    return connections;
  }

  private async write(connection: WriterConnection): Promise<void> {
    if (!connection.redis) {
      connection.dialledAtMs = performance.now();
      connection.redis = await connectTo(connection.target, REPLY_TIMEOUT_MS);
      if (this.stoppedAtMs !== null) return connection.redis.disconnect();
    }
    const { redis, target } = connection;
    const id = String(this.nextId++);
    const sentAtMs = performance.now();
    // Sent in one packet, the two run back to back, so the INFO tells in which term the write ran.
    const batch = redis.pipeline().sadd(this.key, id).info('replication');
    if (this.options.expiryMs) batch.pexpire(this.key, this.options.expiryMs);
    const replies = (await batch.exec()) ?? [];
    const error = replies.find(([failure]) => failure)?.[0];
    if (error) throw error;
    const term = infoField(replies[1]?.[1], 'master_replid') ?? '';
    const write = { id, member: target.name, term, sentAtMs, ackedAtMs: performance.now(), confirmed: false };
    if (this.stoppedAtMs !== null) return;
    this.writes.push(write);

    const needed = Math.floor(this.options.targets().length / 2);
    if (connection.confirms && needed > 0) write.confirmed = (await redis.wait(needed, WAIT_TIMEOUT_MS)) >= needed;
  }

  private fail(connection: WriterConnection, error: unknown): void {
    const member = connection.target.name;
    if (this.stoppedAtMs === null && member === this.writes.at(-1)?.member) {
      this.refusals.push({ member, atMs: performance.now(), error: describeError(error) });
    }
    if (error instanceof Error && error.name === 'ReplyError') return;
    connection.redis?.disconnect();
    connection.redis = null;
  }
}
