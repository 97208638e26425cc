/**
 * All throttled streams together pass on one small slice of data in each turn of the event loop. Otherwise Node reads up
 * to 2 MiB from every stream in one turn, and handling so many requests or lines would delay the heartbeats for seconds.
 */
import { Duplex, type Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_BYTES = 256;

let lastTurn = Promise.resolve();

/** Passes on all of its source's data, slowly. Backpressure makes the source's writer wait. A subclass may add writing. */
export class ThrottledStream<Source extends Readable = Readable> extends Duplex {
  private isWanted = false;
  private isQueued = false;

  constructor(protected readonly source: Source) {
    super({ readableHighWaterMark: SLICE_BYTES });
    source.on('readable', this.queueSlice).on('end', this.onEnd).on('close', this.onClose);
    source.on('error', () => source.destroy());
  }

  override _read(): void {
    this.isWanted = true;
    this.queueSlice();
  }

  /** Stops reading, so that another reader can take the rest of the source. */
  protected detach(): void {
    this.isWanted = false;
    this.source.off('readable', this.queueSlice).off('end', this.onEnd).off('close', this.onClose);
    this._read = () => {};
  }

  private readonly onEnd = (): void => void this.push(null);
  private readonly onClose = (): void => void this.destroy();

  private readonly queueSlice = (): void => {
    if (this.isQueued || !this.isWanted) return;
    this.isQueued = true;
    lastTurn = lastTurn.then(() => nextTurn());
    void lastTurn.then(this.passSlice);
  };

  private readonly passSlice = (): void => {
    this.isQueued = false;
    if (!this.isWanted || this.destroyed) return;
    const slice = this.source.read(Math.min(SLICE_BYTES, this.source.readableLength)) as Buffer | null;
    if (!slice) return;
    this.isWanted = false;
    this.push(slice);
  };
}
