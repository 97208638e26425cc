/** The life of the proxy's process: its two ports, its signals and its exit. */
import { once } from 'node:events';
import { createServer, type Server } from 'node:net';
import { hostname } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { HttpServer } from '../adapters/http/server.ts';
import { withTls } from '../adapters/http/tls-listener.ts';
import { formatAddress, isLoopback, parseAddress } from '../base/address.ts';
import { spareDescriptors } from '../base/descriptors.ts';
import { describeError, errorCode, UserError } from '../base/errors.ts';
import { exitAfter } from '../base/exit.ts';
import type { Logger } from '../base/log.ts';
import { keyringOf } from '../config/credentials/keyring.ts';
import { watchSecretFiles } from '../config/credentials/secret-warnings.ts';
import { openLog } from '../config/open-log.ts';
import { fields, type Settings } from '../config/schema.ts';
import { listenAddressOf } from '../config/sections/proxy.ts';
import type { Endpoint } from '../core/model/redis.ts';
import { KEEPALIVE_MS } from './clients/redis-socket.ts';
import { windDown } from './clients/wind-down.ts';
import { proxyMetrics } from './metrics.ts';
import { RedisProxy } from './proxy.ts';

/** The kernel lowers this to its own limit. Many clients may connect at once, as after another proxy's stop. */
const LISTEN_BACKLOG = 4096;
/**
 * Without these, V8's heaps take the proxy past 100 MiB under load. The top compiler stays on.
 * V8 reads them as it runs, so they need no restart of Node.
 */
const MEMORY_FLAGS = '--optimize-for-size --semi-space-growth-factor=1 --no-maglev';

export async function runProxy(settings: Settings): Promise<never> {
  setFlagsFromString(MEMORY_FLAGS);
  const log = openLog(settings);
  // There is nothing to reload: the files of passwords and certificates are watched.
  process.on('SIGHUP', () => {});
  return exitAfter(() => serve(settings, log));
}

async function serve(settings: Settings, log: Logger): Promise<void> {
  const stopAsked = new Promise<string>((resolve) =>
    ['SIGTERM', 'SIGINT', 'SIGQUIT'].map((name) => process.on(name, resolve)),
  );
  const keyring = keyringOf(settings);
  const proxy = new RedisProxy(settings, seedsOf(settings), maxClientsOf(settings, log), log);
  let isStopping = false;
  await serveHttp(proxy, () => isStopping);
  const options = { noDelay: true, allowHalfOpen: true, keepAlive: true, keepAliveInitialDelay: KEEPALIVE_MS };
  const server = createServer(
    options,
    withTls(keyring, (client) => proxy.accept(client)),
  );
  await listen(server, settings, log);
  keyring.watch(log);
  watchSecretFiles(settings, log);

  log.info(`Stopping on ${await stopAsked}.`);
  isStopping = true;
  // A Service leads clients to a pod for a moment after the pod has begun to stop.
  const lingerMs = process.env.KUBERNETES_SERVICE_HOST
    ? Math.min(settings.addressDelayMs, settings.stopTimeoutMs / 2)
    : 0;
  if (!isLoopback(listenAddressOf(settings).host)) await sleep(lingerMs);
  server.close();
  await windDown({
    sessions: proxy.sessions.all,
    withhold: (what) => (proxy.withheld = what),
    unblock: async (addresses) => proxy.route.current?.control?.unblock(addresses),
    timeoutMs: settings.stopTimeoutMs - lingerMs,
  });
  proxy.close();
  log.info('Stopped.');
}

/** A proxy on an agent's host needs an HTTP port of its own, so a peer without a port is tried at the usual one too. */
function seedsOf({ peers, httpPort }: Settings): Endpoint[] {
  if (peers.length === 0) {
    throw new UserError(
      'The proxy has no agent to ask for the group.',
      "Name one or more with --peers or AUTOPILOT_PEERS, such as the group's headless Service.",
    );
  }
  return peers.flatMap((peer) => [httpPort, Number(fields.httpPort.default)].map((port) => parseAddress(peer, port)));
}

/** Each client takes two file descriptors. */
function maxClientsOf({ proxyMaxClients }: Settings, log: Logger): number {
  const possible = Math.max(1, Math.floor(spareDescriptors() / 2));
  if (possible >= proxyMaxClients) return proxyMaxClients;
  log.warn(`The limit on open files allows only ${possible} clients. Raise it, or lower proxyMaxClients.`);
  return possible;
}

async function serveHttp(proxy: RedisProxy, isStopping: () => boolean): Promise<void> {
  const { settings, route } = proxy;
  const http = new HttpServer();
  http.route('/livez', () => ({ status: 200, body: 'alive\n' }));
  http.route('/readyz', () => {
    if (isStopping()) return { status: 503, body: 'stopping\n' };
    return proxy.isReady ? { status: 200, body: 'ready\n' } : { status: 503, body: `${route.whyClosed()}\n` };
  });
  http.route('/metrics', async () => {
    const { expose } = await import('../features/metrics/expose.ts');
    return { status: 200, ...(await expose(proxyMetrics(proxy), { group: settings.group, proxy: hostname() })) };
  });
  await http.listen(settings.httpPort, settings.bind, keyringOf(settings));
}

async function listen(server: Server, settings: Settings, log: Logger): Promise<void> {
  const { host, port } = listenAddressOf(settings);
  const address = formatAddress(host, port);
  try {
    await once(server.listen({ host, port, backlog: LISTEN_BACKLOG }), 'listening');
  } catch (error) {
    const cause = errorCode(error) === 'EADDRINUSE' ? 'it is in use' : describeError(error);
    throw new UserError(
      `Cannot listen on ${address}: ${cause}.`,
      'Give --listen an address of this host and a free port.',
    );
  }
  // A failed accept, for lack of file descriptors say, affects only that connection.
  server.on('error', () => {});
  const writes = settings.proxyDurable ? 'are answered once they are confirmed' : 'are answered unconfirmed';
  log.info(`The proxy of the group ${settings.group} listens on ${address}. Writes ${writes}.`);
}
