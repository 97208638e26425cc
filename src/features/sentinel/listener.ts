import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import { withTls } from '../../adapters/http/tls-listener.ts';
import { describeError, errorCode, UserError } from '../../base/errors.ts';
import { keepTrying } from '../../base/retry.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import type { Settings } from '../../config/schema.ts';

const REOPEN_BACKOFF = { firstMs: 1000, longestMs: 1000 };

const SOCKET_OPTIONS = {
  noDelay: true,
  keepAlive: true,
  keepAliveInitialDelay: 60_000,
  allowHalfOpen: true,
  highWaterMark: 1024,
};

/** The port's listening socket, which can be closed and opened again. */
export class SentinelListener {
  private readonly server: Server;
  private reopening: AbortController | null = null;

  constructor(
    private readonly settings: Settings,
    maxConnections: number,
    accept: (socket: Socket) => void,
  ) {
    this.server = createServer(SOCKET_OPTIONS, withTls(keyringOf(settings), accept));
    this.server.maxConnections = maxConnections;
    // A failed accept, as when file descriptors run out, is ignored: it concerns that one connection only.
    this.server.on('error', () => {});
  }

  get isOpen(): boolean {
    return this.server.listening;
  }

  async open(): Promise<void> {
    const { sentinelPort: port, bind } = this.settings;
    try {
      await once(this.server.listen({ port, host: bind }), 'listening');
    } catch (error) {
      const cause = errorCode(error) === 'EADDRINUSE' ? 'is in use' : `cannot be opened (${describeError(error)})`;
      throw new UserError(
        `The Sentinel port ${port} ${cause}.`,
        'Stop any Redis Sentinel on this host, choose another port with --sentinel-port, or turn it off with 0.',
      );
    }
  }

  /** Keeps trying until the port is open or `close` is called, since another process may have taken the port. */
  reopen(onError: (error: unknown) => void): void {
    const { signal } = (this.reopening = new AbortController());
    void keepTrying(() => this.open(), { backoff: REOPEN_BACKOFF, signal, onError });
  }

  /** Refuses new connections, and leaves the existing ones open. */
  close(): void {
    this.reopening?.abort();
    this.server.close();
  }
}
