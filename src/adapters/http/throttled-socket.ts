import type { Socket } from 'node:net';
import { ThrottledStream } from '../../base/throttled-stream.ts';

type Done = (error?: Error | null) => void;

/** Wraps a client's socket for Node's HTTP server, and throttles its reads so that a flood delays no heartbeat. */
export class ThrottledHttpSocket extends ThrottledStream<Socket> {
  constructor(socket: Socket, idleTimeoutMs: number) {
    super(socket);
    socket.setTimeout(idleTimeoutMs, () => socket.destroy());
  }

  /** Gives the socket itself, for a peer's link, and the bytes that were read from it but not yet passed on. */
  upgrade(): { socket: Socket; unread: Buffer } {
    this.detach();
    return { socket: this.source.setTimeout(0), unread: (this.read() as Buffer | null) ?? Buffer.alloc(0) };
  }

  override _writev(chunks: { chunk: Buffer }[], done: Done): void {
    this.source.write(Buffer.concat(chunks.map(({ chunk }) => chunk)), done);
  }

  override _final(done: Done): void {
    this.source.destroySoon();
    done();
  }

  override _destroy(error: Error | null, done: Done): void {
    // After `_final`, the socket closes by itself once the last response has been sent.
    if (!this.writableFinished) this.source.destroy();
    done(error);
  }
}
