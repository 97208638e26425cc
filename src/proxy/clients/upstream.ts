import { connect, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import pLimit from 'p-limit';
import { formatAddress } from '../../base/address.ts';
import type { RedisAddress } from '../group/primary.ts';
import { Batch } from '../protocol/batch.ts';
import { readingTo } from './reading.ts';

export interface UpstreamEvents {
  onRedisConnected(out: Batch): void;
  onRedisData(chunk: Buffer): void;
  onRedisDrained(): void;
  /** `isClean`: Redis closed the connection in order, so all that it had written has arrived. */
  onRedisClosed(isClean: boolean): void;
}

/** Redis's listen queue has 511 places by default, and a connection that finds it full waits a second. */
const inTurn = pLimit(128);
export const KEEPALIVE_MS = 60_000;

/** One client's socket to Redis. It reports nothing once it is closed. */
export class Upstream {
  readonly out = new Batch();
  bytesRead = 0;
  private socket: Socket | null = null;
  private isClosed = false;

  constructor(
    address: RedisAddress,
    private readonly events: UpstreamEvents,
  ) {
    void inTurn(() => this.open(address));
  }

  /** What has been written, and the kernel has not taken yet. */
  get unsentBytes(): number {
    return this.socket?.writableNeedDrain ? this.socket.writableLength : 0;
  }

  /** As CLIENT LIST shows it. */
  get localAddress(): string {
    return formatAddress(this.socket?.localAddress ?? '', this.socket?.localPort ?? 0);
  }

  flush(): void {
    if (this.socket) this.out.writeTo(this.socket);
  }

  setReading(isReading: boolean): void {
    if (isReading) this.socket?.resume();
    else this.socket?.pause();
  }

  /** Tells Redis that no more will come. It answers what it has, and closes. */
  end(): void {
    this.socket?.end();
  }

  close(): void {
    this.isClosed = true;
    this.socket?.destroy();
  }

  /** Resolves when the attempt is over, whatever came of it. */
  private open({ host, port, tls, connectTimeoutMs }: RedisAddress): Promise<void> | undefined {
    if (this.isClosed) return;
    const { events } = this;
    const onData = (chunk: Buffer): void => {
      this.bytesRead += chunk.length;
      if (!this.isClosed) events.onRedisData(chunk);
    };
    const socket = (this.socket = tls
      ? connectSecurely({ host, port, ...tls }).on('data', onData)
      : connect({ host, port, onread: readingTo(onData) }));
    const timer = setTimeout(() => socket.destroy(), connectTimeoutMs);
    const onClosed = (isClean: boolean): void => {
      if (this.isClosed) return;
      this.close();
      events.onRedisClosed(isClean);
    };
    socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_MS);
    socket.on('drain', () => events.onRedisDrained());
    socket.on('end', () => onClosed(true));
    socket.on('error', () => onClosed(false));
    return new Promise((resolve) => {
      const onSettled = (): void => {
        clearTimeout(timer);
        resolve();
      };
      socket.on('close', () => {
        onSettled();
        onClosed(false);
      });
      socket.once(tls ? 'secureConnect' : 'connect', () => {
        onSettled();
        events.onRedisConnected(this.out);
      });
    });
  }
}
