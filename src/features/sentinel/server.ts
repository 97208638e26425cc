/** The Sentinel port: lets clients made for Redis Sentinel find the primary, unchanged. */
import { once } from 'node:events';
import { createServer, type Server, type Socket } from 'node:net';
import type { Feature, FeatureContext } from '../feature.ts';
import { descriptorsFor } from '../../base/descriptors.ts';
import { describeError, errorCode, UserError } from '../../base/errors.ts';
import { Repeats } from '../../base/repeats.ts';
import { publish } from '../../base/metrics.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import { securing } from '../../adapters/http/tls-listener.ts';
import type { Settings } from '../../config/schema.ts';
import { allCommands } from './commands.ts';
import { Clients } from './clients.ts';
import { CutOff } from './cut-off.ts';
import { dispatcher } from './dispatch.ts';
import { Doubt } from './doubt.ts';
import { Announcer } from './events.ts';
import { StoreCheck } from './store-check.ts';
import { topologyOf } from './topology.ts';

/** Connections that are not yet clients. */
const MAX_HANDSHAKES = 256;

/** Perl's client gives up if its connection closes in the middle of a question. */
const LAST_ANSWERS_MS = 100;
const REOPEN_RETRY_MS = 1000;

const SOCKET_OPTIONS = {
  noDelay: true,
  keepAlive: true,
  keepAliveInitialDelay: 60_000,
  allowHalfOpen: true,
  highWaterMark: 1024,
};

export async function serveSentinel(context: FeatureContext): Promise<Feature> {
  const { settings, log } = context;
  const passwords = passwordsOf(settings);
  const doubt = new Doubt();
  const announcer = new Announcer();
  const repeats = new Repeats();
  const maxConnections = descriptorsFor('sentinel', settings.sentinelMaxClients + MAX_HANDSHAKES);
  const maxClients = Math.min(
    settings.sentinelMaxClients,
    maxConnections - Math.min(MAX_HANDSHAKES, maxConnections >> 2),
  );
  if (maxClients < settings.sentinelMaxClients) {
    log.warn(
      `The limit on open files leaves room for ${maxClients} Sentinel clients. Raise it, or lower sentinelMaxClients.`,
    );
  }
  const clients = new Clients(
    maxClients,
    (connections) => dispatcher(allCommands(context, doubt, connections, passwords), settings.sentinelRequireAuth),
    (error) => repeats.isNews('bug') && log.error({ err: error }, 'Dropped a Sentinel client on meeting a bug.'),
  );

  const server = createListener(settings, maxConnections, (socket) => clients.accept(socket));
  await listen(server, settings);
  let retry: NodeJS.Timeout | undefined;
  const reopen = (): void =>
    void listen(server, settings).catch((error: unknown) => {
      if (repeats.isNews('reopen')) log.error(describeError(error));
      retry = setTimeout(reopen, REOPEN_RETRY_MS).unref();
    });
  const stopListening = (): void => {
    clearTimeout(retry);
    server.close();
    doubt.release();
  };
  const cutOff = new CutOff(new StoreCheck(context.store), (isCutOff) => {
    if (isCutOff) {
      log.warn(
        'Closing the Sentinel port, so that clients ask another agent: this one reaches neither its group nor the store.',
      );
      stopListening();
      setTimeout(() => server.listening || clients.close(), LAST_ANSWERS_MS).unref();
    } else {
      log.info('Opening the Sentinel port again.');
      reopen();
    }
  });
  context.onStatus((status) => {
    const topology = topologyOf(status, settings);
    doubt.follow(status, topology);
    cutOff.follow(topology);
    clients.publish(announcer.follow(topology));
  });
  const withdraw = publish({
    name: 'sentinel_clients',
    help: 'Connections to the Sentinel port.',
    read: () => clients.size,
  });
  return {
    stop() {
      withdraw();
      cutOff.follow(null);
      stopListening();
      clients.close();
    },
  };
}

function createListener(settings: Settings, maxConnections: number, accept: (socket: Socket) => void): Server {
  const server = createServer(SOCKET_OPTIONS, securing(keyringOf(settings), accept));
  server.maxConnections = maxConnections;
  // A failed accept, for want of descriptors say, concerns that one connection only.
  return server.on('error', () => {});
}

/** Gives the passwords that are valid at the time. */
function passwordsOf(settings: Settings): () => readonly string[] {
  const own = settings.sentinelPassword;
  const keyring = keyringOf(settings);
  const passwords = (): readonly string[] => (own === undefined ? keyring.current.passwords : [own]);
  if (passwords().length === 0 && settings.sentinelRequireAuth) {
    throw new UserError(
      'sentinelRequireAuth is on, but there is no password that a client could give.',
      'Set AUTOPILOT_REDIS_PASSWORD or AUTOPILOT_SENTINEL_PASSWORD.',
    );
  }
  return passwords;
}

async function listen(server: Server, { sentinelPort: port, bind }: Settings): Promise<void> {
  try {
    await once(server.listen({ port, host: bind }), 'listening');
  } catch (error) {
    const cause = errorCode(error) === 'EADDRINUSE' ? 'is in use' : `cannot be opened (${describeError(error)})`;
    throw new UserError(
      `The Sentinel port ${port} ${cause}.`,
      'Stop any Redis Sentinel on this host, choose another port with --sentinel-port, or turn it off with 0.',
    );
  }
}
