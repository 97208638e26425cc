import { votersOf, type GroupRecord } from '../../../core/model/record.ts';
import type { Span } from '../../lab/write-audit.ts';

/** The two cases in which a write that a proxy has acknowledged may be lost. */
export type StatedLimit = 'lossy' | 'no-voter';

/** Follows the group's record, to tell for each write whether a stated limit covers it. Times are performance.now(). */
export class StatedLimits {
  private revision = -1;
  private lastLossyAtMs = -Infinity;
  private readonly withoutVoter: { readonly fromMs: number; toMs: number }[] = [];

  /** `sinceMs` is the earliest time at which the record can have changed unseen. */
  observe(record: GroupRecord, sinceMs: number): void {
    if (record.revision <= this.revision) return;
    this.revision = record.revision;
    const nowMs = performance.now();
    // The members run on this machine, so their wall clock is this process's.
    const lossy = record.history.filter((change) => change.lossy).map(({ atMs }) => nowMs - (Date.now() - atMs));
    this.lastLossyAtMs = Math.max(this.lastLossyAtMs, ...lossy);

    const open = this.withoutVoter.find(({ toMs }) => toMs === Infinity);
    const hasNoVoter = record.state === 'serving' && votersOf(record).length === 0;
    if (hasNoVoter && !open) this.withoutVoter.push({ fromMs: sinceMs, toMs: Infinity });
    if (!hasNoVoter && open) open.toMs = nowMs;
  }

  /** The span is from a write's sending to its acknowledgement. */
  covering({ fromMs, toMs }: Span): StatedLimit | null {
    if (fromMs < this.lastLossyAtMs) return 'lossy';
    return this.withoutVoter.some((span) => span.fromMs <= toMs && toMs <= span.toMs) ? 'no-voter' : null;
  }
}
