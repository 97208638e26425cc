/** The replication backlog counts against `maxmemory`, so the agent's default size for it follows that limit. */
import { describeError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';
import { throwIfRefused } from './client.ts';
import type { RedisConnection } from './connection.ts';

const MIB = 2 ** 20;
export const FULL_BACKLOG_BYTES = 64 * MIB;

/** A sixteenth of the lowest limit, in whole MiB from 1 to 64. A limit of 0 means unlimited. */
export function backlogFor(...limitsBytes: number[]): number {
  const share = Math.min(...limitsBytes.map((bytes) => bytes || Infinity)) / 16;
  return Math.max(MIB, Math.min(FULL_BACKLOG_BYTES, Math.floor(share / MIB) * MIB));
}

const UNITS: Readonly<Record<string, number>> = { k: 1e3, kb: 2 ** 10, m: 1e6, mb: MIB, g: 1e9, gb: 2 ** 30 };

/** Parses a size as redis.conf writes it, such as "2gb". NaN for any other text. */
export function parseBytes(text: string): number {
  const [, digits, unit = ''] = /^(\d+)([kmg]?b?)$/.exec(text.toLowerCase()) ?? [];
  return Number(digits) * (UNITS[unit] ?? 1);
}

export interface BacklogOptions {
  readonly connection: RedisConnection;
  readonly log: Logger;
  /** The memory limit of Redis's container, or 0. */
  readonly containerBytes: number;
  /** Whether the user's configuration or the group's settings name a size. */
  readonly isSetByUser: () => boolean;
}

/** Keeps the backlog in proportion to the memory limit. A size that the agent did not set is left alone. */
export class Backlog {
  private seen: { readonly maxmemory: number; readonly size: number } | null = null;

  constructor(private readonly options: BacklogOptions) {}

  onConfig(config: (name: string) => string): void {
    const { seen } = this;
    const now = (this.seen = { maxmemory: Number(config('maxmemory')), size: Number(config('repl-backlog-size')) });
    if (now.maxmemory === seen?.maxmemory && now.size === seen.size) return;
    const isOurs = now.size === this.sizeFor(seen?.maxmemory ?? now.maxmemory) || now.size === FULL_BACKLOG_BYTES;
    const isChangedByHand = seen !== null && now.size !== seen.size;
    if (isOurs && !isChangedByHand) void this.resize(now.size, this.sizeFor(now.maxmemory));
  }

  /** A restarted Redis has the configured size again. */
  onServer(): void {
    this.seen = null;
  }

  /**
   * Shrinks the backlog before the agent itself lowers `maxmemory`. Redis evicts keys as soon as that limit falls, so
   * shrinking at the next poll would be too late.
   */
  async beforeMaxmemory(value: string): Promise<void> {
    const { seen } = this;
    const size = this.sizeFor(parseBytes(value));
    if (seen && seen.size === this.sizeFor(seen.maxmemory) && size < seen.size) await this.resize(seen.size, size);
  }

  sizeFor(maxmemory: number): number {
    return backlogFor(maxmemory, this.options.containerBytes);
  }

  private async resize(from: number, to: number): Promise<void> {
    const { connection, log, isSetByUser } = this.options;
    try {
      if (from === to || isSetByUser()) return;
      throwIfRefused(await connection.ask([['CONFIG', 'SET', 'repl-backlog-size', to]]));
      log.info(`Set repl-backlog-size ${to / MIB}mb, in proportion to the memory that Redis may use.`);
    } catch (error) {
      this.seen = null;
      log.warn(`Cannot fit the replication backlog to maxmemory: ${describeError(error)}.`);
    }
  }
}
