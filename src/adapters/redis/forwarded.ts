import { connect, type Socket } from 'node:net';
import type { Endpoint } from '../../core/model/redis.ts';

/** How a request begins: BLPOP, BRPOP, BZPOPMIN, BLMOVE and their kin. TLS hides it. */
const BLOCKING_POP = /^\*\d+\r\n\$\d+\r\nB[LRZ]M?(POP|MOVE)/i;
/** Whoever sends one of these means the server at this address, and not whichever is the primary. */
const MEANT_FOR_ONE_SERVER =
  /^\*\d+\r\n\$\d+\r\n(SHUTDOWN|REPLICAOF|SLAVEOF|FAILOVER|DEBUG|CONFIG\r\n\$\d+\r\n(SET|REWRITE))\r\n/i;
const REQUEST_START_BYTES = 48;
const TRY_AGAIN = '-TRYAGAIN This address leads to the new primary for a few seconds more.\r\n';

const MAX_WAITING_BYTES = 64 * 1024;
/** How long a connection that is being closed gets for its last reply, and a worker to acknowledge its last job. */
const CLOSING_MS = 250;

export const SOCKET_OPTIONS = { noDelay: true, allowHalfOpen: true };

/** One client's connection, passed on to another Redis byte for byte. */
export class Forwarded {
  /** It has asked for jobs with a blocking command. */
  isWorker = false;
  activeAtMs = performance.now();
  private upstream: Socket | null = null;
  /** What the client has sent before there was anywhere to pass it. */
  private readonly waiting: Buffer[] = [];
  private awaitsReply = false;
  private state: 'open' | 'until-next-pop' | 'closing' = 'open';

  constructor(private readonly client: Socket) {
    client.on('error', () => {});
    client.on('data', (chunk: Buffer) => this.onRequest(chunk));
    // A client that gives up while it waits sends its requests again elsewhere, so they must not run from here too.
    client.on('end', () => (this.upstream ? this.upstream.end() : client.destroy()));
    client.on('close', () => this.upstream?.destroySoon());
  }

  get isWaiting(): boolean {
    return this.upstream === null && this.state !== 'closing' && !this.client.destroyed;
  }

  passTo({ host, port }: Endpoint): void {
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

  /** A worker that is about to ask for a job has none in hand and none on its way, so it can lose none. */
  closeAtNextPop(): void {
    if (this.state === 'open') this.state = 'until-next-pop';
  }

  /** Redis answers what it has been sent and then closes, so a request without a reply has not run. */
  close(): void {
    if (this.state === 'closing') return;
    this.stopPassing();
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
      return this.stopPassing();
    }
    if (BLOCKING_POP.test(start)) {
      this.isWorker = true;
      if (this.state === 'until-next-pop') return this.stopPassing();
    }
    this.noteTraffic(true);
    if (!upstream.write(chunk)) client.pause();
  }

  private noteTraffic(isRequest: boolean): void {
    this.awaitsReply = isRequest;
    this.activeAtMs = performance.now();
  }

  private stopPassing(): void {
    this.state = 'closing';
    setTimeout(() => [this.client, this.upstream].forEach((socket) => socket?.destroy()), CLOSING_MS).unref();
  }
}
