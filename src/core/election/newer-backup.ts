import type { NewestBackup } from '../io.ts';
import { hasReached } from '../model/position.ts';
import type { ElectingRecord } from '../model/record.ts';
import type { DataState } from '../model/report.ts';
import { forceCommand } from '../model/forcing.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import type { SealedMember } from './ranking.ts';

/** `newest` is null if there definitely is no backup. */
export type BackupSearchResult =
  { readonly newest: NewestBackup | null } | { readonly failure: string; readonly atMs: number };

/** The search of one election. */
interface BackupSearch {
  readonly epoch: number;
  readonly sinceMs: number;
  result: BackupSearchResult | 'pending' | null;
  /** The last failure, which stands while the next attempt is pending. */
  failure: string | null;
  isGivenUp: boolean;
}

/**
 * Before a lossy failover to data that comes from a snapshot file, finds out whether the group has a newer backup. With
 * persistence off, that file can be as old as the last full sync or clean stop.
 */
export class NewerBackup {
  private search: BackupSearch | null = null;

  constructor(private readonly state: Needs<'options' | 'timing' | 'data'>) {}

  /** A load of the backup that fails counts as a failure of the search. */
  onResult(result: BackupSearchResult): void {
    if (!this.search) return;
    this.search.result = result;
    if ('failure' in result) this.search.failure = result.failure;
  }

  /** Gives the backup to load, or null if the winner goes on with its own data. Call it in each step. */
  find(step: Step, record: ElectingRecord, winner: SealedMember): { readonly backup: string | null } | 'waiting' {
    const { options, timing, data } = this.state;
    const { snapshotAtMs } = data;
    if (!options.restores || record.standby || winner.isComplete || snapshotAtMs === null) return { backup: null };

    if (this.search?.epoch !== record.epoch)
      this.search = { epoch: record.epoch, sinceMs: step.nowMs, result: null, failure: null, isGivenUp: false };
    const { search } = this;
    const { result } = search;
    if (search.isGivenUp) return { backup: null };
    if (result && result !== 'pending' && 'newest' in result) {
      const { newest } = result;
      return { backup: newest && isNewer(newest, snapshotAtMs, winner.dataState) ? newest.name : null };
    }
    if (this.giveUpWhenDue(step, search.failure ?? 'the bucket has not answered')) return { backup: null };
    this.reportWait(step, search);
    if (result === 'pending' || (result && !step.hasPassed(result.atMs + timing.restoreRetryMs))) return 'waiting';

    search.result = 'pending';
    step.act({ kind: 'findBackup', reason: 'the best data is a snapshot file, so looking for a newer backup' });
    return 'waiting';
  }

  /** Whatever keeps the backup away is waited for like an absent member, so that a group with data does start. */
  giveUpWhenDue(step: Step, obstacle: string): boolean {
    const { search } = this;
    if (!search || !step.hasPassed(search.sinceMs + this.state.options.absentTimeoutMs)) return false;
    search.isGivenUp = true;
    const reason = `going on with the snapshot file, though \`redis-autopilot backup list\` may show newer data: ${obstacle}`;
    step.act({ kind: 'note', level: 'error', reason });
    return true;
  }

  private reportWait(step: Step, { sinceMs, failure }: BackupSearch): void {
    const { name } = this.state.options;
    const remedy = `After absentTimeout it goes on with that file. To do so now: ${forceCommand(name)}`;
    if (failure !== null) {
      const reason = `${name} has only a snapshot file, and cannot get a backup that may be newer: ${failure}`;
      step.reportTrouble('restore-failed', reason, remedy);
    } else if (step.hasPassed(sinceMs + this.state.timing.blockedElectionMs)) {
      const reason = `The election waits for ${name}, which has only a snapshot file, to look for a newer backup.`;
      step.reportTrouble('awaiting-members', reason, remedy);
    }
  }
}

/**
 * The two times may come from different clocks, so a file that is proven to be past the backup's position stays. The
 * position is not enough either: it may be unknown, and epochs start again if the store is rolled back.
 */
function isNewer({ atMs, epoch, offset = Infinity }: NewestBackup, snapshotAtMs: number, file: DataState): boolean {
  return atMs > snapshotAtMs && (file.kind !== 'proven' || hasReached({ epoch, offset }, file.position));
}
