import { connect, type Socket } from 'node:net';
import type { Endpoint } from '../core/redis.ts';

/** The start of BLPOP, BRPOP, BZPOPMIN, BLMOVE and their kin. TLS hides it. */
const BLOCKING_POP = /^\*\d+\r\n\$\d+\r\nB[LRZ]M?(POP|MOVE)/i;
const BLOCKING_POP_BYTES = 32;
/** How long a connection that is being closed gets for its last reply, and a worker to acknowledge its last job. */
const CLOSING_MS = 250;

export const SOCKET_OPTIONS = { noDelay: true, allowHalfOpen: true };

/** One client's connection, passed on to another Redis byte for byte. */
export class Forwarded {
  /** It has asked for jobs with a blocking command. */
  isWorker = false;
  activeAtMs = performance.now();
  private upstream: Socket | null = null;
  private awaitsReply = false;
  private state: 'open' | 'until-next-pop' | 'closing' = 'open';

  constructor(private readonly client: Socket) {
    client.on('error', () => {});
    client.on('close', () => this.upstream?.destroySoon());
  }

  get isWaiting(): boolean {
    return this.upstream === null && this.state !== 'closing';
  }

  passTo({ host, port }: Endpoint): void {
    const { client } = this;
    const upstream = (this.upstream = connect({ host, port, ...SOCKET_OPTIONS }));
    upstream.on('error', () => client.destroy());
    upstream.on('end', () => client.destroySoon());
    upstream.on('drain', () => client.resume());
    upstream.pipe(client, { end: false });
    upstream.on('data', () => this.noteTraffic(false));
    client.on('data', (chunk: Buffer) => this.onRequest(chunk, upstream));
    client.on('end', () => upstream.end());
    client.resume();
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

  private onRequest(chunk: Buffer, upstream: Socket): void {
    const isPop = !this.awaitsReply && BLOCKING_POP.test(chunk.toString('latin1', 0, BLOCKING_POP_BYTES));
    this.isWorker ||= isPop;
    if (isPop && this.state === 'until-next-pop') this.stopPassing();
    if (this.state === 'closing') return;
    this.noteTraffic(true);
    if (!upstream.write(chunk)) this.client.pause();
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
