import type { Socket } from 'node:net';
import { createServer } from 'node:tls';
import type { Keyring } from '../../config/credentials/keyring.ts';
import type { Tls } from '../../config/credentials/tls.ts';

const HANDSHAKE_TIMEOUT_MS = 5000;

/**
 * Gives a handler for a plain server's connections. It passes each on to `accept`: as it is when TLS is off, else
 * after a handshake with the certificate of the moment. One that fails the handshake is closed.
 */
export function securing(keyring: Pick<Keyring, 'current'>, accept: (socket: Socket) => void): (raw: Socket) => void {
  let loaded: Tls | null = keyring.current.tls;
  if (!loaded) return accept;
  const server = createServer({ ...loaded.server, handshakeTimeout: HANDSHAKE_TIMEOUT_MS }, accept);
  server.on('tlsClientError', (_error, socket) => socket.destroy());
  return (raw) => {
    const { tls } = keyring.current;
    if (tls && tls !== loaded) server.setSecureContext((loaded = tls).server);
    server.emit('connection', raw);
  };
}
