import { connect, type Socket } from 'node:net';
import type { Endpoint } from '../../core/model/redis.ts';

/** Matches the start of a blocking pop: BLPOP, BRPOP, BZPOPMIN, BLMOVE and the like. It never matches under TLS. */
const BLOCKING_POP = /^\*\d+\r\n\$\d+\r\nB[LRZ]M?(POP|MOVE)/i;
/** Commands that are meant for the server at this address, and so must not reach the new primary. */
const MEANT_FOR_ONE_SERVER =
  /^\*\d+\r\n\$\d+\r\n(SHUTDOWN|REPLICAOF|SLAVEOF|FAILOVER|DEBUG|CONFIG\r\n\$\d+\r\n(SET|REWRITE))\r\n/i;
const REQUEST_START_BYTES = 48;
const TRY_AGAIN = '-TRYAGAIN This address leads to the new primary for a few seconds more.\r\n';

const MAX_WAITING_BYTES = 64 * 1024;
/** The time that a closing connection gets for its last reply, and a worker to acknowledge its last job. */
const CLOSING_MS = 250;

export const SOCKET_OPTIONS = { noDelay: true, allowHalfOpen: true };

/** One client's connection during a detour, forwarded to another Redis byte for byte. */
export class ForwardedConnection {
  /** The client has sent a blocking pop, as a queue's worker does to get a job. */
  isWorker = false;
  activeAtMs = performance.now();
  private upstream: Socket | null = null;
  /** What the client sent before the new primary was known. */
  private readonly waiting: Buffer[] = [];
  private awaitsReply = false;
  private state: 'open' | 'until-next-pop' | 'closing' = 'open';

  constructor(private readonly client: Socket) {
    client.on('error', () => {});
    client.on('data', (chunk: Buffer) => this.onRequest(chunk));
    // The requests of a client that gives up while it waits are dropped, because it sends them again elsewhere.
    client.on('end', () => (this.upstream ? this.upstream.end() : client.destroy()));
    client.on('close', () => this.upstream?.destroySoon());
  }

  get isWaiting(): boolean {
    return this.upstream === null && this.state !== 'closing' && !this.client.destroyed;
  }

  connectTo({ host, port }: Endpoint): void {
    const { client } = this;
    const upstream = (this.upstream = connect({ host, port, ...SOCKET_OPTIONS }));
    upstream.on('error', () => client.destroy());
    upstream.on('end', () => client.destroySoon());
    upstream.on('drain', () => client.resume());
    upstream.pipe(client, { end: false });
    upstream.on('data', () => this.noteTraffic(false));
    client.resume();
    for (const chunk of this.waiting.splice(0)) this.onRequest(chunk);
  }

  /** Closes at the client's next blocking pop. A worker then has no job in hand or on its way, so it loses none. */
  closeAtNextPop(): void {
    if (this.state === 'open') this.state = 'until-next-pop';
  }

  /**
   * Half-closes the upstream. Redis answers all that it has received first, so a request without a reply has not run.
   */
  close(): void {
    if (this.state === 'closing') return;
    this.stopForwarding();
    if (this.upstream) this.upstream.end();
    else this.client.destroy();
  }

  private onRequest(chunk: Buffer): void {
    const { client, upstream } = this;
    if (this.state === 'closing') return;
    if (!upstream) {
      this.waiting.push(chunk);
      if (client.bytesRead > MAX_WAITING_BYTES) client.pause();
      return;
    }
    const start = this.awaitsReply ? '' : chunk.toString('latin1', 0, REQUEST_START_BYTES);
    if (MEANT_FOR_ONE_SERVER.test(start)) {
      client.write(TRY_AGAIN);
      return this.stopForwarding();
    }
    if (BLOCKING_POP.test(start)) {
      this.isWorker = true;
      if (this.state === 'until-next-pop') return this.stopForwarding();
    }
    this.noteTraffic(true);
    if (!upstream.write(chunk)) client.pause();
  }

  private noteTraffic(isRequest: boolean): void {
    this.awaitsReply = isRequest;
    this.activeAtMs = performance.now();
  }

  private stopForwarding(): void {
    this.state = 'closing';
    setTimeout(() => [this.client, this.upstream].forEach((socket) => socket?.destroy()), CLOSING_MS).unref();
  }
}
