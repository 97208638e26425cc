/**
 * Node reads up to 2 MiB from every stream in one turn of the event loop, and the work that so many requests or lines
 * make would hold up the heartbeats for seconds. All trickles together pass on one small slice in each turn.
 */
import { Duplex, type Readable } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';

const SLICE_BYTES = 256;

let lastTurn = Promise.resolve();

/** Gives all that its source does. The source is read no faster, so its writer waits. A subclass may add writing. */
export class ThrottledStream<Source extends Readable = Readable> extends Duplex {
  private isWanted = false;
  private isQueued = false;

  constructor(protected readonly source: Source) {
    super({ readableHighWaterMark: SLICE_BYTES });
    source.on('readable', this.queue).on('end', this.onEnd).on('close', this.onClose);
    source.on('error', () => source.destroy());
  }

  override _read(): void {
    this.isWanted = true;
    this.queue();
  }

  /** Leaves the rest of the source to another reader. */
  protected detach(): void {
    this.isWanted = false;
    this.source.off('readable', this.queue).off('end', this.onEnd).off('close', this.onClose);
    this._read = () => {};
  }

  private readonly onEnd = (): void => void this.push(null);
  private readonly onClose = (): void => void this.destroy();

  private readonly queue = (): void => {
    if (this.isQueued || !this.isWanted) return;
    this.isQueued = true;
    lastTurn = lastTurn.then(() => nextTurn());
    void lastTurn.then(this.pass);
  };

  private readonly pass = (): void => {
    this.isQueued = false;
    if (!this.isWanted || this.destroyed) return;
    const slice = this.source.read(Math.min(SLICE_BYTES, this.source.readableLength)) as Buffer | null;
    if (!slice) return;
    this.isWanted = false;
    this.push(slice);
  };
}
