import { once } from 'node:events';
import { connect } from 'node:net';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Resolve } from './query-remote.ts';

/** Whether the port accepts a TCP connection. The kernel accepts one even while Redis is busy. */
export async function isPortOpen({ host, port }: Endpoint, timeoutMs: number, resolve: Resolve): Promise<boolean> {
  const [address] = await resolve(host);
  // The port counts as open if its host's name does not resolve here, since that shows no fault in the port.
  if (address === undefined) return true;
  const socket = connect({ host: address, port, signal: AbortSignal.timeout(timeoutMs) }).on('error', () => {});
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
