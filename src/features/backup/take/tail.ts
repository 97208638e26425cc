/** Notes how far the append-only file had grown at what time. The bytes wait on Redis's disk until they are shipped. */
import type { FileHandle } from 'node:fs/promises';
import { errorCode } from '../../../base/errors.ts';
import { SEGMENT_BYTES, type Piece } from '../format/objects.ts';
import { Break, type Aof } from './aof.ts';

/** An open file keeps its disk space, so an outage of the bucket may hold only so many. */
const MAX_FILES = 4;
const MAX_MARKS = 200_000;
const MARKS_PER_SEGMENT = 10_000;

/** One incremental file. */
export interface Increment {
  readonly handle: FileHandle;
  readonly seq: number;
  readonly seenAtMs: number;
  markedBytes: number;
  shippedBytes: number;
  firstSegment: number | null;
}

/** A base file, and the increment that follows it. */
export interface Base {
  readonly handle: FileHandle;
  readonly next: Increment;
}

export interface Batch {
  readonly file: Increment;
  readonly pieces: Piece[];
}

export class Tail {
  /** The time of the last look that found Redis still appending to these files. */
  private lookedAtMs = 0;
  private markedAtMs = 0;
  private files: Increment[] = [];
  private readonly marks: { file: Increment; bytes: number; atMs: number; sinceMs: number }[] = [];
  private baseName = '';
  private base: Base | null = null;

  constructor(private readonly aof: Aof) {}

  /** Every write made before this has been shipped. */
  get shippedUntilMs(): number {
    return this.marks[0]?.sinceMs ?? this.lookedAtMs;
  }

  /** Whether all that had been written by the mark at `atMs` has been shipped. */
  hasShipped(atMs: number): boolean {
    return (this.marks[0]?.atMs ?? Infinity) > atMs;
  }

  /** Follows Redis into its next files, and marks. Even if it throws, what the open files hold is marked. */
  async look(): Promise<void> {
    const startedAtMs = Date.now();
    const opened: { handle: FileHandle; seq: number }[] = [];
    let base: { name: string; handle: FileHandle; seq: number | undefined } | null = null;
    try {
      const listing = await this.aof.list();
      let last = this.files.at(-1)?.seq;
      for (const { name, seq } of listing.increments.filter((file) => file.seq > (last ?? -1))) {
        if (last !== undefined && seq !== last + 1) throw new Break('Redis rewrote its file twice in a moment');
        opened.push({ handle: await this.aof.open(name), seq: (last = seq) });
      }
      if (listing.base !== this.baseName && listing.base.endsWith('.rdb')) {
        base = { name: listing.base, handle: await this.aof.open(listing.base), seq: listing.increments[0]?.seq };
      }
      await this.aof.checkHistory();
      if (this.files.length > MAX_FILES || this.marks.length > MAX_MARKS) throw new Break('the bucket fell behind');
    } catch (error) {
      await Promise.all([...opened, base].map(async (file) => file?.handle.close()));
      await this.mark([]);
      // A rewrite has just ended. The next look sees what it left.
      if (errorCode(error) === 'ENOENT' && this.files.length > 0) return;
      throw error;
    }
    await this.mark(opened);
    this.lookedAtMs = startedAtMs;
    if (!base) return;
    const next = this.files.find(({ seq }) => seq === base.seq);
    const unwanted = next ? this.base : base;
    if (next) [this.base, this.baseName] = [{ handle: base.handle, next }, base.name];
    await unwanted?.handle.close();
  }

  /** The newest base that has not been taken yet. The caller closes it. */
  takeBase(): Base | null {
    const { base } = this;
    this.base = null;
    return base;
  }

  /** The oldest bytes that are not shipped. They are all of one file, so that a base is followed by whole segments. */
  async read(): Promise<Batch | null> {
    const file = this.marks[0]?.file;
    if (!file) return null;
    const marks = this.marks.slice(0, MARKS_PER_SEGMENT).filter((mark) => mark.file === file);
    const data = Buffer.allocUnsafe(Math.min(SEGMENT_BYTES, (marks.at(-1)?.bytes ?? 0) - file.shippedBytes));
    const { bytesRead } = await file.handle.read(data, 0, data.length, file.shippedBytes);
    if (bytesRead < data.length) throw new Break('the append-only file has shrunk');

    const pieces: Piece[] = [];
    let offset = 0;
    for (const { atMs, bytes } of marks) {
      pieces.push({ atMs, data: data.subarray(offset, (offset = bytes - file.shippedBytes)) });
      if (offset >= data.length) break;
    }
    return { file, pieces };
  }

  async shipped({ file, pieces }: Batch, segment: number): Promise<void> {
    file.firstSegment ??= segment;
    for (const { data } of pieces) file.shippedBytes += data.length;
    const rest = this.marks.findIndex((mark) => mark.file !== file || mark.bytes > file.shippedBytes);
    this.marks.splice(0, rest < 0 ? Infinity : rest);
    // A file is final once a later one has a mark.
    const done = this.files.filter(({ seq }) => seq < file.seq);
    this.files = this.files.slice(done.length);
    await Promise.all(done.map(({ handle }) => handle.close()));
  }

  private async mark(opened: readonly { handle: FileHandle; seq: number }[]): Promise<void> {
    const current = this.files.slice(-1);
    const sizes = await Promise.all([...current, ...opened].map(async ({ handle }) => (await handle.stat()).size));
    // Taken after the sizes, so that a mark never holds a later write; and rising, even if the clock is set back.
    const atMs = (this.markedAtMs = Math.max(Date.now(), this.markedAtMs + 1));
    const added = opened.map((file) => ({
      ...file,
      seenAtMs: atMs,
      markedBytes: -1,
      shippedBytes: 0,
      firstSegment: null,
    }));
    this.files.push(...added);
    [...current, ...added].forEach((file: Increment, at) => {
      const bytes = sizes[at] ?? 0;
      if (bytes <= file.markedBytes) return;
      file.markedBytes = bytes;
      this.marks.push({ file, bytes, atMs, sinceMs: this.lookedAtMs });
    });
  }
}
