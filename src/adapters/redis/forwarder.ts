/** Takes connections in Redis's place for a short while, and passes them on to another Redis. */
import { createServer, type Server, type Socket } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { descriptorsFor } from '../../base/descriptors.ts';
import type { Endpoint } from '../../core/model/redis.ts';
import { Forwarded, SOCKET_OPTIONS } from './forwarded.ts';

/** They share the thread and the file descriptors of the heartbeat, and each takes two. Any more are closed at once. */
const MAX_CONNECTIONS = descriptorsFor('forwarding', 2000) / 2;

/** An idle Sidekiq or Celery worker asks for a job anew within this time. */
const WORKERS_MS = 2500;
/** Any other connection is closed once it has been silent this long. The demand falls to nothing within OTHERS_MS. */
const QUIET_MS = 250;
const OTHERS_MS = 1000;
const TICK_MS = 10;

export const LONGEST_WIND_DOWN_MS = WORKERS_MS + OTHERS_MS + 500;

export class Forwarder {
  private readonly connections = new Set<Forwarded>();
  private servers: Server[] = [];
  private target: Endpoint | null = null;

  /** An address that cannot be listened on refuses its clients, who try again. */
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
  leadTo(target: Endpoint | null): void {
    this.target = target;
    if (target) for (const connection of this.connections) if (connection.isWaiting) connection.passTo(target);
  }

  /**
   * Closes the present connections, each at a moment that costs its client least. Workers go first, as Celery drops
   * all of its connections, whatever they are doing, when it loses any one.
   */
  async windDown(): Promise<void> {
    const present = [...this.connections];
    const remaining = (): Forwarded[] => present.filter((connection) => this.connections.has(connection));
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
    const connection = new Forwarded(client);
    this.connections.add(connection);
    client.on('close', () => this.connections.delete(connection));
    if (this.target) connection.passTo(this.target);
  }
}
