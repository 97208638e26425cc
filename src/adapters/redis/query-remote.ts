import { once } from 'node:events';
import type { Redis } from 'ioredis';
import { withDeadline } from '../../base/deadline.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Credentials } from '../../config/credentials/keyring.ts';
import { createClient, sendBatch, type RedisCommand, type RedisReply } from './client.ts';
import { loginsOf } from './users.ts';

export type Resolve = (host: string) => Promise<readonly string[]>;

export interface RemoteQuery {
  readonly endpoint: Endpoint;
  readonly groupId: string;
  /** One of the ACL users that a primary keeps for the other members. */
  readonly user: string;
  readonly timeoutMs: number;
}

/**
 * Logs in to another member's Redis on a new connection, and sends commands. Gives the first secret that this Redis
 * accepts, and the replies. Null if it accepts none, or does not answer in time.
 */
export async function queryRemote(
  { endpoint, groupId, user, timeoutMs }: RemoteQuery,
  { secrets, tls }: Pick<Credentials, 'secrets' | 'tls'>,
  resolve: Resolve,
  commands: readonly RedisCommand[],
): Promise<{ secret: string; replies: RedisReply[] } | null> {
  let client: Redis | undefined;

  const ask = async (deadline: AbortSignal): ReturnType<typeof queryRemote> => {
    const [host] = await resolve(endpoint.host);
    if (deadline.aborted || host === undefined) return null;
    client = createClient({ host, port: endpoint.port, tls: tls?.toMember }).on('error', () => {});
    await once(client, 'ready');
    const logins = loginsOf(secrets, groupId, user);
    const replies = await sendBatch(client, [...logins, ...commands]);
    // A Redis without a password answers even after a failed login, but then it is not this epoch's primary.
    const secret = secrets.find((_, index) => replies[index] === 'OK');
    return secret === undefined ? null : { secret, replies: replies.slice(logins.length) };
  };

  try {
    return await withDeadline(timeoutMs, ask);
  } catch {
    return null;
  } finally {
    client?.disconnect();
  }
}
