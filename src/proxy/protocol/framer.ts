import { frameOf, type Frame } from './frame.ts';
import { INCOMPLETE, MALFORMED, type Scanner } from './scanners.ts';

/**
 * A frame that is too large to keep comes in several parts. `raw` is what remains of a stream that is no longer framed.
 */
export type Part = 'whole' | 'first' | 'middle' | 'last' | 'raw';

/** How much of one direction of one connection the proxy keeps. It falls when all connections together keep much. */
export interface KeepLimit {
  readonly keepBytes: number;
}

/** Gives memory of exactly this size, for a frame that has come in several chunks. It lasts as long as they do. */
export type Allocate = (bytes: number) => Buffer;

/** What a small Buffer or another object costs beside its content. */
export const OVERHEAD_BYTES = 200;

/** Cuts a stream into frames. Every byte that is pushed comes out once, and in order. */
export class Framer {
  /** The size of the unfinished frame's chunks. */
  heldBytes = 0;
  private held: Buffer[] = [];
  private mode: 'framing' | 'streaming' | 'raw' = 'framing';

  constructor(
    private readonly scanner: Scanner,
    private readonly limit: KeepLimit,
    private readonly onFrame: (frame: Frame, part: Part) => void,
    private readonly allocate: Allocate = Buffer.allocUnsafe,
  ) {}

  get isBetweenFrames(): boolean {
    return this.mode === 'framing' && this.heldBytes === 0;
  }

  /** A part of the present frame has come out. */
  get isStreaming(): boolean {
    return this.mode === 'streaming';
  }

  push(chunk: Buffer): void {
    for (let start = 0; start < chunk.length;) {
      const end = this.mode === 'raw' ? MALFORMED : this.scanner.scan(chunk, start);
      if (end === INCOMPLETE) return this.onIncomplete(chunk, start);
      if (end === MALFORMED) {
        this.mode = 'raw';
        return this.onFrame(this.withHeld(chunk, start, chunk.length), 'raw');
      }
      const part = this.mode === 'streaming' ? 'last' : 'whole';
      this.mode = 'framing';
      this.onFrame(this.withHeld(chunk, start, end), part);
      start = end;
    }
  }

  /** From now on, all bytes come out as `raw`. */
  stopFraming(): void {
    this.mode = 'raw';
    if (this.heldBytes > 0) this.onFrame(this.withHeld(Buffer.alloc(0), 0, 0), 'raw');
  }

  private onIncomplete(chunk: Buffer, start: number): void {
    if (this.mode === 'streaming') return this.onFrame({ chunk, start, end: chunk.length }, 'middle');
    const heldBytes = this.heldBytes + chunk.length - start + OVERHEAD_BYTES;
    // What is only announced counts too, so that Redis can refuse an absurd length at once.
    if (heldBytes + this.scanner.announcedBytes > this.limit.keepBytes) {
      this.mode = 'streaming';
      return this.onFrame(this.withHeld(chunk, start, chunk.length), 'first');
    }
    this.held.push(chunk.subarray(start));
    this.heldBytes = heldBytes;
  }

  private withHeld(chunk: Buffer, start: number, end: number): Frame {
    if (this.heldBytes === 0) return { chunk, start, end };
    const pieces = [...this.held, chunk.subarray(start, end)];
    const joined = this.allocate(pieces.reduce((bytes, piece) => bytes + piece.length, 0));
    let at = 0;
    for (const piece of pieces) at += piece.copy(joined, at);
    this.held = [];
    this.heldBytes = 0;
    return frameOf(joined);
  }
}
