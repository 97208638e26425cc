import type { Ledger } from '../state/record-cache.ts';
import { quorumOf, votersOf, type GroupRecord } from '../model/record.ts';
import type { Timing } from '../timing.ts';

/**
 * Until when a primary may take writes. Every time here is that of sending, on the primary's own clock: whoever
 * waits for the lease to end starts counting later, on receipt.
 */
export class Lease {
  private readonly promises = new Map<string, number>();

  onPromise(name: string, sentAtMs: number): void {
    if (sentAtMs > this.promisedAtMs(name)) this.promises.set(name, sentAtMs);
  }

  promisedAtMs(name: string): number {
    return this.promises.get(name) ?? -Infinity;
  }

  /** `inherited`: an earlier agent wrote this record, and may have dropped any voter since. */
  endsAtMs(record: GroupRecord, ledger: Ledger, timing: Timing, inherited: boolean): number {
    const endsAtMs = this.under(record, ledger.renewedAtMs, timing, inherited);
    const { unsettled } = ledger;
    // An election would count by whichever of the two records is in the store.
    if (unsettled) return Math.min(endsAtMs, this.under(unsettled.record, unsettled.sentAtMs, timing, inherited));
    return endsAtMs;
  }

  private under(record: GroupRecord, renewedAtMs: number, timing: Timing, inherited: boolean): number {
    const voters = votersOf(record);
    if (voters.length === 0) return record.alone ? Infinity : renewedAtMs + timing.slowLeaseHeldMs;
    const newestFirst = voters.map((voter) => this.promisedAtMs(voter.name)).sort((a, b) => (a > b ? -1 : 1));
    const needed = inherited ? voters.length : quorumOf(record);
    return (newestFirst[needed - 1] ?? -Infinity) + timing.leaseMs;
  }
}
