import type { ConnectionOptions } from 'node:tls';
import { Redis } from 'ioredis';

export interface RedisTarget {
  readonly name: string;
  readonly host: string;
  readonly redisPort: number;
  readonly password: string | undefined;
  readonly username?: string;
  readonly tls?: ConnectionOptions;
}

/** One connection that never reconnects or replays, so that every reply is known to come from where it was asked. */
export async function connectTo(target: RedisTarget, commandTimeoutMs = 10_000): Promise<Redis> {
  const redis = new Redis({
    host: target.host,
    port: target.redisPort,
    password: target.password,
    username: target.username,
    tls: target.tls,
    lazyConnect: true,
    retryStrategy: null,
    enableOfflineQueue: false,
    enableReadyCheck: false,
    disableClientInfo: true,
    maintNotifications: 'disabled',
    protocol: 2,
    connectTimeout: commandTimeoutMs / 2,
    commandTimeout: commandTimeoutMs,
    disconnectTimeout: 0,
  });
  // Each failure also rejects the command that it hits.
  redis.on('error', () => {});
  await redis.connect();
  return redis;
}

/** Sends one command on a connection of its own. */
export async function ask(target: RedisTarget, command: string, ...args: (string | number)[]): Promise<unknown> {
  const redis = await connectTo(target);
  try {
    return await redis.call(command, ...args);
  } finally {
    redis.disconnect();
  }
}

/** One field of an INFO reply. */
export function infoField(info: unknown, field: string): string | undefined {
  return new RegExp(`^${field}:(.*)`, 'm').exec(String(info))?.[1];
}
