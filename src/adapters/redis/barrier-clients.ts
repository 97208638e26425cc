/**
 * Redis counts a proxy's barrier as a blocked client while it waits for the replicas. The agent takes blocked clients for
 * queue workers, so each poll asks about the barriers' connections too, and leaves those out.
 */
import type { RedisCommand, RedisReply } from './client.ts';
import { CONNECTION_NAME } from './handshake.ts';
import { parseClientList } from './refusal-stats.ts';

export const PROXY_CONNECTION_NAME = `${CONNECTION_NAME}-proxy`;

export function listBarriers(clientIds: readonly number[]): RedisCommand[] {
  return clientIds.length > 0 ? [['CLIENT', 'LIST', 'ID', ...clientIds]] : [];
}

/** An id that another Redis gave out may be anybody's here, so the name must fit too. */
export function countBlockedBarriers([list]: readonly RedisReply[]): number {
  const clients = typeof list === 'string' ? parseClientList(list) : [];
  return clients.filter(({ name, waiting }) => name === PROXY_CONNECTION_NAME && waiting).length;
}
