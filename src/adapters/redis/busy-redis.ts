import { once } from 'node:events';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Credentials } from '../../config/credentials/keyring.ts';
import { createClient, sendBatch, type RedisCommand } from './client.ts';
import { logIn } from './handshake.ts';

const TIMEOUT_MS = 2000;

export const STOP_SCRIPT: readonly RedisCommand[] = [
  ['SCRIPT', 'KILL'],
  ['FUNCTION', 'KILL'],
];
export const END_WITHOUT_SAVE: readonly RedisCommand[] = [['SHUTDOWN', 'NOSAVE']];

/**
 * Sends some of the few commands that Redis accepts while it runs a script. It opens a new connection, since the
 * agent's own is not ready until Redis has answered INFO. The next poll shows whether the commands worked.
 */
export async function sendToBusyRedis(
  endpoint: Endpoint,
  keys: Credentials,
  commands: readonly RedisCommand[],
): Promise<void> {
  const client = createClient({ ...endpoint, tls: keys.tls?.toOwnRedis }).on('error', () => {});
  const timer = setTimeout(() => client.disconnect(), TIMEOUT_MS);
  try {
    await once(client, 'ready');
    await logIn(client, keys.login);
    await sendBatch(client, commands);
  } finally {
    clearTimeout(timer);
    client.disconnect();
  }
}
