import type { Socket } from 'node:net';
import { MemoryBudget } from './memory-budget.ts';
import { SentinelClient, type ClientHost } from './client.ts';
import type { Dispatch } from './dispatch.ts';
import type { SentinelEvent } from './events.ts';
import { TurnScheduler } from './turn-scheduler.ts';
import type { PortConnections, ClientSession, PortStats } from './session.ts';

const KIB = 1024;
const MIB = 1024 * KIB;

/** The port's connections, and the limits that they share. */
export class SentinelClients implements ClientHost, PortConnections {
  readonly scheduler = new TurnScheduler();
  readonly dispatch: Dispatch;
  readonly stats: PortStats = { accepted: 0, rejected: 0, commands: 0, inputBytes: 0, outputBytes: 0 };
  readonly unread = new MemoryBudget({ sharedBytes: 2 * MIB, ordinaryBytes: KIB });
  readonly unsent = new MemoryBudget({ sharedBytes: 8 * MIB, ordinaryBytes: 16 * KIB });
  private readonly all = new Set<SentinelClient>();
  /** The clients that `evictIdleClient` may drop, longest idle first. It removes the subscribers that it skips. */
  private readonly byIdleTime = new Set<SentinelClient>();

  constructor(
    private readonly maxClients: number,
    dispatcherFor: (connections: PortConnections) => Dispatch,
    readonly onBug: (error: unknown) => void,
  ) {
    this.dispatch = dispatcherFor(this);
  }

  get size(): number {
    return this.all.size;
  }

  sessions(): ClientSession[] {
    return [...this.all].map(({ session }) => session).filter(({ quitting }) => !quitting);
  }

  accept(socket: Socket): void {
    // A socket error, such as a reset, needs no handling: the `close` event follows it.
    socket.on('error', () => {});
    if (this.all.size >= this.maxClients && !this.evictIdleClient()) {
      this.stats.rejected++;
      socket.end('-ERR max number of clients reached\r\n', () => socket.destroy());
      return;
    }
    const client = new SentinelClient(socket, ++this.stats.accepted, this);
    this.all.add(client);
    this.byIdleTime.add(client);
    socket.on('close', () => this.forget(client));
  }

  publish(events: readonly SentinelEvent[]): void {
    if (events.length > 0) for (const client of this.all) client.queueEvents(events);
  }

  close(): void {
    for (const client of this.all) client.drop();
  }

  onActive(client: SentinelClient): void {
    this.byIdleTime.delete(client);
    this.byIdleTime.add(client);
  }

  /**
   * Drops the longest idle client, so that idle connections cannot lock out one that looks for the primary. Subscribers
   * are spared, since they are idle by design. Gives false if there is no client to drop.
   */
  private evictIdleClient(): boolean {
    for (const client of this.byIdleTime) {
      this.byIdleTime.delete(client);
      if (client.session.subscriptions.size > 0) continue;
      this.forget(client);
      client.drop();
      return true;
    }
    return false;
  }

  private forget(client: SentinelClient): void {
    this.unread.release(client);
    this.unsent.release(client);
    this.all.delete(client);
    this.byIdleTime.delete(client);
  }
}
