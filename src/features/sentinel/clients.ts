import type { Socket } from 'node:net';
import { Budget } from './budget.ts';
import { Client, type ClientHost } from './client.ts';
import type { Dispatch } from './dispatch.ts';
import type { SentinelEvent } from './events.ts';
import { Pacer } from './pacer.ts';
import type { Connections, Session, Totals } from './session.ts';

const KIB = 1024;
const MIB = 1024 * KIB;

/** The port's connections, and the limits that they share. */
export class Clients implements ClientHost, Connections {
  readonly pacer = new Pacer();
  readonly dispatch: Dispatch;
  readonly totals: Totals = { accepted: 0, rejected: 0, commands: 0, inputBytes: 0, outputBytes: 0 };
  readonly unread = new Budget({ sharedBytes: 2 * MIB, ordinaryBytes: KIB });
  readonly unsent = new Budget({ sharedBytes: 8 * MIB, ordinaryBytes: 16 * KIB });
  private readonly all = new Set<Client>();
  /** Longest silent first. A subscriber may be missing. */
  private readonly bySilence = new Set<Client>();

  constructor(
    private readonly maxClients: number,
    dispatcherFor: (connections: Connections) => Dispatch,
    readonly onBug: (error: unknown) => void,
  ) {
    this.dispatch = dispatcherFor(this);
  }

  get size(): number {
    return this.all.size;
  }

  sessions(): Session[] {
    return [...this.all].map(({ session }) => session).filter(({ quitting }) => !quitting);
  }

  accept(socket: Socket): void {
    // A reset is a client's way to leave, and `close` follows.
    socket.on('error', () => {});
    if (this.all.size >= this.maxClients && !this.makeRoom()) {
      this.totals.rejected++;
      socket.end('-ERR max number of clients reached\r\n', () => socket.destroy());
      return;
    }
    const client = new Client(socket, ++this.totals.accepted, this);
    this.all.add(client);
    this.bySilence.add(client);
    socket.on('close', () => this.forget(client));
  }

  publish(events: readonly SentinelEvent[]): void {
    if (events.length > 0) for (const client of this.all) client.tell(events);
  }

  close(): void {
    for (const client of this.all) client.drop();
  }

  onActive(client: Client): void {
    this.bySilence.delete(client);
    this.bySilence.add(client);
  }

  /** Idle connections must not lock out a client that looks for the primary. A subscriber is silent with good reason. */
  private makeRoom(): boolean {
    for (const client of this.bySilence) {
      this.bySilence.delete(client);
      if (client.session.subscriptions.size > 0) continue;
      this.forget(client);
      client.drop();
      return true;
    }
    return false;
  }

  private forget(client: Client): void {
    this.unread.release(client);
    this.unsent.release(client);
    this.all.delete(client);
    this.bySilence.delete(client);
  }
}
