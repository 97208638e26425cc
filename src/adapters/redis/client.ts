import type { ConnectionOptions } from 'node:tls';
import { Redis } from 'ioredis';
import { describeError } from '../../base/errors.ts';
import type { Endpoint } from '../../core/model/redis.ts';

export type RedisCommand = readonly [name: string, ...args: (string | number)[]];

/** What Redis answered to one command: its value, or its error. */
export type RedisReply = unknown;

/** A client for the life of one connection. It never reconnects, queues, replays or times a command out. */
export function createClient(endpoint: Endpoint & { readonly tls?: ConnectionOptions | undefined }): Redis {
  return new Redis({
    host: endpoint.host,
    port: endpoint.port,
    tls: endpoint.tls,
    retryStrategy: null,
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    maxRetriesPerRequest: 0,
    enableReadyCheck: false,
    protocol: 2,
    maintNotifications: 'disabled',
    disableClientInfo: true,
    connectTimeout: 2000,
    disconnectTimeout: 0,
  });
}

/** Sends the commands in one write, and gives a reply for each. It never rejects. */
export async function sendBatch(client: Redis, commands: readonly RedisCommand[]): Promise<RedisReply[]> {
  const { stream } = client;
  stream.cork();
  const replies = commands.map(([name, ...args]) => client.call(name, args).catch((error: unknown) => error));
  stream.uncork();
  return Promise.all(replies);
}

/** Describes an error from Redis without the arguments that it echoes for an unknown command: one may be a password. */
export function describeReply(error: unknown): string {
  return describeError(error).replace(/,? with args beginning with.*/s, '');
}

/** Whether Redis has answered with this error. Any other error is the connection's. */
export function isReplyError(error: unknown): boolean {
  return error instanceof Error && error.name === 'ReplyError';
}

export function throwIfRefused(replies: readonly RedisReply[]): void {
  const error = replies.find((reply) => reply instanceof Error);
  if (error) throw new Error(describeReply(error));
}

export function configSet(name: string, value: string | number): RedisCommand {
  return ['CONFIG', 'SET', name, value];
}

/** The value in a reply to CONFIG GET of one parameter. */
export function configValue(reply: RedisReply): string {
  return Array.isArray(reply) ? String(reply[1] ?? '') : '';
}

/** One field of a reply to INFO, or '' if it has none. */
export function infoField(info: string, name: string): string {
  const at = info.indexOf(`\n${name}:`);
  if (at < 0) return '';
  const start = at + name.length + 2;
  return info.slice(start, info.indexOf('\r', start));
}

/** From a reply to INFO: "Redis 8.8.0" or "Valkey 9.1.0". */
export function serverNameIn(info: string): string {
  const valkey = infoField(info, 'valkey_version');
  return valkey ? `Valkey ${valkey}` : `Redis ${infoField(info, 'redis_version')}`;
}
