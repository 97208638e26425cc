import type { RedisView } from '../model/redis.ts';
import type { Turn } from '../state/step.ts';

/** The lag is told from at most this many heartbeats. */
const MILESTONES = 256;

/** How a replica keeps up with the offsets that its primary's heartbeats name. */
export class Progress {
  lag: { readonly bytes: number; readonly ms: number } | null = null;

  /** The primary's offsets that this replica has not been seen to reach, oldest first. */
  private milestones: { readonly offset: number; readonly atMs: number }[] = [];
  private measured: RedisView | null = null;

  onMilestone(offset: number, atMs: number): void {
    if (this.milestones.length === MILESTONES) this.milestones.pop();
    this.milestones.push({ offset, atMs });
  }

  /** `view` is null unless Redis is in sync with this epoch's primary. */
  measureLag(turn: Turn, view: RedisView | null): void {
    if (!view) this.lag = null;
    if (!view || view === this.measured) return;
    this.measured = view;
    const bytes = Math.max(0, (this.milestones.at(-1)?.offset ?? 0) - view.offset);
    this.milestones = this.milestones.filter((milestone) => milestone.offset > view.offset);
    this.lag = { bytes, ms: turn.nowMs - (this.milestones[0]?.atMs ?? turn.nowMs) };
  }

  /** The first offset that the primary has named beyond this one, if any. */
  nextAfter(offset: number): number | null {
    return this.milestones.find((milestone) => milestone.offset > offset)?.offset ?? null;
  }
}
