import type { Writable } from 'node:stream';
import type { Frame } from './frame.ts';

/** Gathers frames for one write. Frames that arrived side by side go out as one slice of their chunk. */
export class Batch {
  bytes = 0;
  private earlier: Buffer[] = [];
  private chunk: Buffer | null = null;
  private start = 0;
  private end = 0;

  add({ chunk, start, end }: Frame): void {
    this.bytes += end - start;
    if (chunk !== this.chunk || start !== this.end) {
      if (this.chunk) this.earlier.push(this.slice(this.chunk));
      this.chunk = chunk;
      this.start = start;
    }
    this.end = end;
  }

  /** Empties the batch. */
  writeTo(socket: Writable): void {
    if (!this.chunk) return;
    const last = this.slice(this.chunk);
    this.chunk = null;
    this.bytes = 0;
    if (this.earlier.length === 0) return void socket.write(last);
    socket.cork();
    for (const slice of this.earlier) socket.write(slice);
    socket.write(last);
    socket.uncork();
    this.earlier = [];
  }

  private slice(chunk: Buffer): Buffer {
    return this.end - this.start === chunk.length ? chunk : chunk.subarray(this.start, this.end);
  }
}
