import { once } from 'node:events';
import { connect } from 'node:net';
import type { Endpoint } from '../../core/model/redis.ts';
import type { Resolve } from './query-remote.ts';

/** Whether a connection to the port is accepted. The kernel does that for a busy Redis too. */
export async function isPortOpen({ host, port }: Endpoint, timeoutMs: number, resolve: Resolve): Promise<boolean> {
  const [address] = await resolve(host);
  // A name that does not resolve here says nothing against the port.
  if (address === undefined) return true;
  const socket = connect({ host: address, port, signal: AbortSignal.timeout(timeoutMs) }).on('error', () => {});
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}
