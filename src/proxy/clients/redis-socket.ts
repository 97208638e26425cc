import { connect, type Socket } from 'node:net';
import { connect as connectSecurely } from 'node:tls';
import pLimit from 'p-limit';
import { formatAddress } from '../../base/address.ts';
import type { RedisAddress } from '../group/primary.ts';
import { Batch } from '../protocol/batch.ts';
import type { Allocate } from '../protocol/framer.ts';
import { Reader } from './reader.ts';

export interface RedisSocketEvents {
  onConnected(out: Batch, allocate: Allocate): void;
  onData(chunk: Buffer): void;
  onDrained(): void;
  /** `isClean`: Redis closed the connection in order, so all that it had written has arrived. */
  onClosed(isClean: boolean): void;
}

/** Redis's listen queue has 511 places by default, and a connection that finds it full waits a second. */
const inTurn = pLimit(128);
export const KEEPALIVE_MS = 60_000;

/** One client's socket to Redis. It reports nothing once it is closed. */
export class RedisSocket {
  readonly reader = new Reader((chunk) => {
    this.bytesRead += chunk.length;
    if (!this.isClosed) this.events.onData(chunk);
  });
  bytesRead = 0;
  isReading = true;
  private readonly out = new Batch();
  private socket: Socket | null = null;
  private isClosed = false;

  constructor(
    address: RedisAddress,
    private readonly events: RedisSocketEvents,
  ) {
    void inTurn(() => this.open(address));
  }

  /** What has been written, and the kernel has not taken yet. */
  get unsentBytes(): number {
    return this.socket?.writableLength ?? 0;
  }

  /** So much is unsent that `onDrained` will tell when it has gone. */
  get isBackedUp(): boolean {
    return this.socket?.writableNeedDrain ?? false;
  }

  /** As CLIENT LIST shows it. */
  get localAddress(): string {
    return formatAddress(this.socket?.localAddress ?? '', this.socket?.localPort ?? 0);
  }

  flush(): void {
    if (this.socket) this.out.writeTo(this.socket);
  }

  setReading(isReading: boolean): void {
    if (!this.socket || isReading === this.isReading) return;
    this.isReading = isReading;
    if (isReading) this.socket.resume();
    else this.socket.pause();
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
    const { events, reader } = this;
    const socket = (this.socket = tls
      ? connectSecurely({ host, port, ...tls }).on('data', reader.onData)
      : connect({ host, port, onread: reader.option }));
    socket.setNoDelay(true).setKeepAlive(true, KEEPALIVE_MS);
    socket.on('drain', () => events.onDrained());
    socket.on('end', () => this.onClosed(true));
    socket.on('error', () => this.onClosed(false));
    socket.on('close', () => this.onClosed(false));
    return new Promise((resolve) => {
      const timer = setTimeout(() => socket.destroy(), connectTimeoutMs);
      const onSettled = (): void => {
        clearTimeout(timer);
        socket.off('close', onSettled);
        resolve();
      };
      socket.on('close', onSettled).once(tls ? 'secureConnect' : 'connect', () => {
        onSettled();
        events.onConnected(this.out, reader.allocate);
      });
    });
  }

  private onClosed(isClean: boolean): void {
    if (this.isClosed) return;
    this.close();
    this.events.onClosed(isClean);
  }
}
