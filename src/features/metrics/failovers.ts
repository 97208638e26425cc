import { FAILOVER_CAUSES, type GroupRecord } from '../../core/model/record.ts';
import { isUnwantedLoss } from '../../core/model/role-change.ts';
import { counter, gauge, seconds, Tally, type Metric } from '../../base/metrics.ts';

/**
 * Counts changes of primary from the record's history. Every agent counts each, since the old primary's has often died.
 */
export class FailoverMetrics {
  private readonly counts = new Tally();
  private readonly durations = new Tally();
  private lossy = 0;
  private discardedBytes = 0;
  /** Discarded bytes by epoch. The history gets that figure when the old primary rejoins, which may be much later. */
  private discards = new Map<number, number>();
  private counted: { readonly groupId: string; readonly epoch: number } | null = null;

  constructor() {
    for (const cause of FAILOVER_CAUSES) for (const tally of [this.counts, this.durations]) tally.add({ cause }, 0);
  }

  onRecord(record: GroupRecord | null): void {
    if (!record) return;
    const { groupId, history } = record;
    const latest = history.at(-1)?.epoch ?? 0;
    // The history of the first record that this agent sees is not counted: it happened before the agent ran.
    const since = this.counted?.groupId === groupId ? this.counted.epoch : latest;
    this.countDiscards(history, this.counted?.groupId === groupId);
    this.counted = { groupId, epoch: Math.max(since, latest) };
    for (const change of history) {
      const { epoch, cause, durationMs } = change;
      if (epoch <= since || cause === 'founding') continue;
      this.counts.add({ cause });
      this.durations.add({ cause }, durationMs / 1000);
      if (isUnwantedLoss(change)) this.lossy++;
    }
  }

  private countDiscards(history: GroupRecord['history'], isKnownGroup: boolean): void {
    const before = isKnownGroup ? this.discards : new Map<number, number>();
    this.discards = new Map();
    for (const { epoch, discardedBytes = 0 } of history) {
      const known = before.get(epoch) ?? 0;
      this.discards.set(epoch, Math.max(known, discardedBytes));
      if (isKnownGroup) this.discardedBytes += Math.max(0, discardedBytes - known);
    }
  }

  /** The gauges come from the record, and so outlast a restart of every agent. */
  metrics(record: GroupRecord | null): Metric[] {
    const last = record?.history.findLast(({ cause }) => cause !== 'founding');
    const lastLossy = record?.history.findLast(isUnwantedLoss);
    return [
      counter('failovers_total', 'Changes of primary that this agent has seen.', this.counts.read()),
      counter('failover_duration_seconds_total', 'The time that those changes took.', this.durations.read()),
      counter('lossy_failovers_total', 'Those of them that may have lost confirmed writes.', this.lossy),
      counter(
        'discarded_bytes_total',
        'Writes that an old primary had taken and the group lacks.',
        this.discardedBytes,
      ),
      gauge('last_failover_duration_seconds', 'How long the last change of primary took.', seconds(last?.durationMs)),
      gauge('last_failover_timestamp_seconds', 'When the primary last changed, or 0.', seconds(last?.atMs ?? 0)),
      gauge(
        'last_lossy_failover_timestamp_seconds',
        'When the last lossy failover was, or 0.',
        seconds(lastLossy?.atMs ?? 0),
      ),
    ];
  }
}
