import type { Socket } from 'node:net';
import { createServer } from 'node:tls';
import type { Keyring } from '../../config/credentials/keyring.ts';
import type { Tls } from '../../config/credentials/tls.ts';

const HANDSHAKE_TIMEOUT_MS = 5000;

/**
 * Gives a connection handler for a TCP server. With TLS off it passes each socket straight to `accept`. With TLS on it
 * first does the handshake with the current certificate, and closes a socket that fails it.
 */
export function withTls(keyring: Pick<Keyring, 'current'>, accept: (socket: Socket) => void): (raw: Socket) => void {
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
