/**
 * Sockets read into one shared buffer, and what has arrived is copied out, into recycled memory. Node's
 * default is a new buffer for each read. With values of 100 kB, that more than doubles the processor time for a request.
 */
import { Socket, type OnReadOpts, type SocketConstructorOpts } from 'node:net';
import { TLSSocket } from 'node:tls';

const shared = Buffer.allocUnsafeSlow(256 * 1024);
/** Blocks come in powers of two, from this size on. */
const SMALLEST_BLOCK_BYTES = 256;
const MAX_FREE_BYTES = 16 * 1024 * 1024;
/** A stream that never comes to rest leaves its further blocks to the garbage collector. */
const MAX_LENT_BLOCKS = 32;

/** By the exponent of their size. */
const free: Buffer[][] = [];
let freeBytes = 0;

/** One direction of one client's traffic. */
export class Reader {
  private readonly lent: Buffer[] = [];

  constructor(readonly onData: (chunk: Buffer) => void) {}

  get hasLentBlocks(): boolean {
    return this.lent.length > 0;
  }

  /** The `onread` option of a socket. */
  get option(): OnReadOpts {
    const callback = (bytes: number): boolean => {
      const chunk = this.allocate(bytes);
      shared.copy(chunk, 0, 0, bytes);
      this.onData(chunk);
      return true;
    };
    return { buffer: shared, callback };
  }

  /**
   * Gives the socket to use in place of one that has just been accepted. A server has no `onread` option, so the
   * connection is moved into a new Socket, as node:child_process does. A TLS socket is read as a stream.
   */
  adopt(accepted: Socket): Socket {
    if (accepted instanceof TLSSocket) return accepted.on('data', this.onData);
    const owner = accepted as Socket & { _handle: unknown };
    const handle = owner._handle;
    owner._handle = null;
    accepted.destroy();
    return new Socket({ handle, allowHalfOpen: true, onread: this.option } as SocketConstructorOpts);
  }

  /** Other clients' bytes will overwrite every chunk so far. So no frame and no unfinished write may point into one. */
  recycle(): void {
    for (let block = this.lent.pop(); block; block = this.lent.pop()) {
      if (freeBytes + block.length > MAX_FREE_BYTES) continue;
      (free[exponentFor(block.length)] ??= []).push(block);
      freeBytes += block.length;
    }
  }

  readonly allocate = (bytes: number): Buffer => {
    const exponent = exponentFor(bytes);
    const used = free[exponent]?.pop();
    if (used) freeBytes -= used.length;
    const block = used ?? Buffer.allocUnsafeSlow(1 << exponent);
    if (this.lent.length < MAX_LENT_BLOCKS) this.lent.push(block);
    return block.subarray(0, bytes);
  };
}

function exponentFor(bytes: number): number {
  return 32 - Math.clz32(Math.max(bytes, SMALLEST_BLOCK_BYTES) - 1);
}
