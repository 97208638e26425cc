import type { RedisView } from '../model/redis.ts';
import type { Step } from '../state/step.ts';

const MAX_REMEMBERED_OFFSETS = 256;

export interface Lag {
  readonly bytes: number;
  readonly ms: number;
}

/** Measures how far a replica is behind, from the offsets in its primary's heartbeats. */
export class LagMeter {
  private measured: Lag | null = null;
  private measuredView: RedisView | null = null;
  /** The primary's offsets that this replica has not been seen to reach, oldest first. */
  private unreached: { readonly offset: number; readonly atMs: number }[] = [];

  /** Null while Redis is not linked. */
  get lag(): Lag | null {
    return this.measured;
  }

  /** The first offset that the primary has named beyond this one, if any. */
  nextOffsetAfter(offset: number): number | null {
    return this.unreached.find((each) => each.offset > offset)?.offset ?? null;
  }

  onPrimaryOffset(offset: number, atMs: number): void {
    // The lag needs the oldest offset and the newest, so a full list replaces its last.
    if (this.unreached.length === MAX_REMEMBERED_OFFSETS) this.unreached.pop();
    this.unreached.push({ offset, atMs });
  }

  /** `view` is null unless Redis is linked to this epoch's primary. */
  update({ nowMs }: Step, view: RedisView | null): void {
    if (!view) this.measured = null;
    if (!view || view === this.measuredView) return;
    this.measuredView = view;
    const bytes = Math.max(0, (this.unreached.at(-1)?.offset ?? 0) - view.offset);
    this.unreached = this.unreached.filter(({ offset }) => offset > view.offset);
    this.measured = { bytes, ms: nowMs - (this.unreached[0]?.atMs ?? nowMs) };
  }
}
