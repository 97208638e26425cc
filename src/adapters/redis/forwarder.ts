/** The TCP proxy of a detour: accepts connections on Redis's addresses, and forwards them to another Redis. */
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { descriptorsFor } from '../../base/descriptors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import { ForwardedConnection, SOCKET_OPTIONS } from './forwarded-connection.ts';

/**
 * Connections above this limit are closed at once. Each takes two file descriptors, and they share the descriptors and
 * the thread with the heartbeat.
 */
const MAX_CONNECTIONS = descriptorsFor('forwarding', 2000) / 2;

/**
 * The longest wait for workers to close. An idle Sidekiq or Celery worker repeats its blocking pop within this time.
 */
const WORKERS_MS = 2500;
/** Any other connection is closed after this much silence. The silence required falls to zero over OTHERS_MS. */
const QUIET_MS = 250;
const OTHERS_MS = 1000;
const TICK_MS = 10;

export const LONGEST_WIND_DOWN_MS = WORKERS_MS + OTHERS_MS + 500;

export class Forwarder {
  private readonly connections = new Set<ForwardedConnection>();
  private servers: Server[] = [];
  private target: Endpoint | null = null;

  /** A failure to listen is ignored. Clients of that address are refused, and try again. */
  listen(hosts: readonly string[], port: number): void {
    this.stopListening();
    this.servers = hosts.map((host) =>
      createServer(SOCKET_OPTIONS, (client) => this.accept(client))
        .on('error', () => {})
        .listen({ host, port }),
    );
  }

  /** The ports are free when this returns. */
  stopListening(): void {
    for (const server of this.servers.splice(0)) server.close();
  }

  /** With no target, new connections wait for one. */
  forwardTo(target: Endpoint | null): void {
    this.target = target;
    if (target) for (const connection of this.connections) if (connection.isWaiting) connection.connectTo(target);
  }

  /**
   * Closes the present connections, each at the moment that costs its client least. Workers are closed first, because
   * Celery drops all of its connections, busy or not, when it loses any one.
   */
  async windDown(): Promise<void> {
    const present = [...this.connections];
    const remaining = (): ForwardedConnection[] => present.filter((connection) => this.connections.has(connection));
    for (const connection of present) {
      if (connection.isWaiting) connection.close();
      else connection.closeAtNextPop();
    }
    const workersEndAtMs = performance.now() + WORKERS_MS;
    while (remaining().some(({ isWorker }) => isWorker) && performance.now() < workersEndAtMs) await sleep(TICK_MS);

    const othersEndAtMs = performance.now() + OTHERS_MS;
    while (remaining().length > 0) {
      const nowMs = performance.now();
      const quietMs = (QUIET_MS * (othersEndAtMs - nowMs)) / OTHERS_MS;
      for (const connection of remaining()) if (nowMs - connection.activeAtMs >= quietMs) connection.close();
      await sleep(TICK_MS);
    }
  }

  private accept(client: Socket): void {
    if (this.connections.size >= MAX_CONNECTIONS) return void client.destroy();
    const connection = new ForwardedConnection(client);
    this.connections.add(connection);
    client.on('close', () => this.connections.delete(connection));
    if (this.target) connection.connectTo(this.target);
  }
}
