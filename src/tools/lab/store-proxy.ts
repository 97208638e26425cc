import { once } from 'node:events';
import { connect, createServer, type AddressInfo, type Socket } from 'node:net';
import type { Endpoint } from '../../core/model/redis.ts';

/** `reset` breaks every connection at once; `silence` holds all bytes back, and delivers them when it ends. */
export type OutageKind = 'reset' | 'silence';

/** One group's way to a store server, so that it can suffer an outage that other groups do not. */
export class StoreProxy {
  private readonly server = createServer({ noDelay: true }, (socket) => this.accept(socket));
  private readonly sockets = new Set<Socket>();
  private outage: OutageKind | null = null;

  private constructor(private readonly upstream: Endpoint) {}

  static async start(host: string, upstream: Endpoint): Promise<StoreProxy> {
    const proxy = new StoreProxy(upstream);
    await once(proxy.server.listen(0, host), 'listening');
    return proxy;
  }

  get endpoint(): Endpoint {
    const { address, port } = this.server.address() as AddressInfo;
    return { host: address, port };
  }

  interrupt(kind: OutageKind): void {
    this.outage = kind;
    for (const socket of this.sockets) {
      if (kind === 'reset') socket.destroy();
      else socket.pause();
    }
  }

  restore(): void {
    this.outage = null;
    for (const socket of this.sockets) socket.resume();
  }

  close(): void {
    this.interrupt('reset');
    this.server.close();
  }

  private accept(agent: Socket): void {
    if (this.outage === 'reset') return void agent.resetAndDestroy();
    const store = connect({ ...this.upstream, noDelay: true });
    this.forward(agent, store);
    this.forward(store, agent);
  }

  /** Not `pipe`, which would resume a socket in the middle of a silence. A store's messages are small. */
  private forward(from: Socket, to: Socket): void {
    this.sockets.add(from);
    from.on('data', (bytes) => to.write(bytes));
    from.on('error', () => to.destroy());
    from.on('close', () => {
      this.sockets.delete(from);
      to.end();
    });
    if (this.outage) from.pause();
  }
}
