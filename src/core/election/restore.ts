import type { ElectingRecord } from '../model/record.ts';
import type { Trouble } from '../model/status.ts';
import { answered } from '../model/transitions.ts';
import type { SetAside } from '../recovery/set-aside.ts';
import type { Intent } from '../state/intent.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { NewerBackup } from './newer-backup.ts';
import type { SealedMember } from './ranking.ts';

export interface LoadedBackup {
  /** Null if nobody asked, and the backup was loaded because the group had no data, or only older. */
  readonly requestId: string | null;
}

/** `none`: there definitely is no backup. */
export type LoadResult = 'loaded' | 'none' | { readonly failure: string; readonly atMs: number };

interface LoadAttempt extends LoadedBackup {
  /** Names the election, the Redis process and the request that the attempt is for, or else the newer backup. */
  readonly key: string;
  readonly epoch: number;
  readonly runId: string;
  readonly sinceMs: number;
  /** The backup is loaded because it is newer than the winner's snapshot file. */
  readonly isOverFile: boolean;
  result: LoadResult | 'loading';
}

export function restoringTrouble(name: string): Trouble {
  const remedy = `Its log shows the progress. To go on without the backup, stop ${name}.`;
  return { code: 'awaiting-members', reason: `The election waits for ${name} to load a backup.`, remedy };
}

/**
 * Loads a backup into the winner's Redis before it claims: because that Redis is blank or has only an older snapshot
 * file, or because somebody asked.
 */
export class Restore {
  readonly newerBackup: NewerBackup;
  private attempt: LoadAttempt | null = null;
  private failure: string | null = null;

  constructor(
    private readonly state: Needs<'options' | 'timing' | 'recordCache' | 'requests' | 'redis' | 'data'>,
    private readonly setAside: SetAside,
  ) {
    this.newerBackup = new NewerBackup(state);
  }

  /** While this is true the loader controls Redis, whatever becomes of the election. */
  get isLoading(): boolean {
    return this.attempt?.result === 'loading';
  }

  /** The backup that the present Redis process has loaded in this election, if any. */
  loadedFor(record: ElectingRecord): LoadedBackup | null {
    const { attempt } = this;
    const isCurrent = attempt?.epoch === record.epoch && attempt.runId === this.state.redis.view?.runId;
    return isCurrent && attempt.result === 'loaded' ? attempt : null;
  }

  onDone(result: LoadResult): void {
    if (!this.attempt) return;
    this.attempt.result = result;
    if (this.attempt.isOverFile && typeof result === 'object') this.newerBackup.onResult(result);
    else this.failure = typeof result === 'object' ? result.failure : null;
    this.state.redis.forgetDesiredState();
    if (result === 'loaded') this.state.data.onBackupLoaded();
  }

  /** Takes the place of the member's role while the loader works. */
  awaitLoader(step: Step): Intent {
    const { options, timing, requests } = this.state;
    if (requests.active?.kind !== 'restore') this.reportFailure(step);
    const isSlow = step.hasPassed((this.attempt?.sinceMs ?? 0) + timing.slowLoadMs);
    if (isSlow) step.troubles.push(restoringTrouble(options.name));
    return { desired: null, reason: 'loading a backup', restoring: true };
  }

  /** Starts the load if one is wanted. `ready` means that the winner may claim with the data that it has. */
  loadIfWanted(step: Step, record: ElectingRecord, winner: SealedMember, isForced: boolean): 'ready' | 'waiting' {
    const { options, requests, recordCache, timing } = this.state;
    const request = requests.active?.kind === 'restore' && requests.active.to === options.name ? requests.active : null;
    const isBlankGroup = options.restores && !record.standby && winner.dataState.kind === 'blank';
    if (!request && !isBlankGroup) return isForced ? 'ready' : this.loadIfNewer(step, record, winner);
    const key = `${record.epoch} ${winner.runId} ${request?.id}`;
    const result = this.attempt?.key === key ? this.attempt.result : null;
    if (result === 'loaded' || (result === 'none' && !request)) return 'ready';

    if (request) {
      // A request gets one attempt, and the present data is set aside first.
      const needsCopy = !result && winner.dataState.keys > 0;
      const copy = needsCopy ? this.setAside.keepCopy(step, 'a backup is about to replace it') : 'kept';
      if (result || copy === 'failed') {
        const reason = result ? (this.failure ?? 'there is no backup') : 'the present data could not be set aside';
        recordCache.propose(step, 'answer', answered(record, false, reason), `giving up the restore: ${reason}`);
      }
      if (result || copy !== 'kept') return 'waiting';
    } else {
      // A blank group keeps trying, as it would otherwise start without the data that its backup has.
      this.reportFailure(step);
      if (result && typeof result === 'object' && !step.hasPassed(result.atMs + timing.restoreRetryMs))
        return 'waiting';
    }

    const reason = request ? 'loading the backup that was asked for' : 'the group has no data, so looking for a backup';
    const attempt = {
      key,
      requestId: request?.id ?? null,
      epoch: record.epoch,
      runId: winner.runId,
      isOverFile: false,
    };
    return this.load(step, attempt, request?.backup ?? null, reason);
  }

  private loadIfNewer(step: Step, record: ElectingRecord, winner: SealedMember): 'ready' | 'waiting' {
    const found = this.newerBackup.find(step, record, winner);
    if (found === 'waiting') return 'waiting';
    if (found.backup === null) return 'ready';
    const hasKeys = winner.dataState.keys > 0;
    const copy = hasKeys ? this.setAside.keepCopy(step, 'a newer backup is about to replace it') : 'kept';
    if (copy === 'failed' && this.newerBackup.giveUpWhenDue(step, "the file's data cannot be set aside"))
      return 'ready';
    if (copy !== 'kept') return 'waiting';
    const attempt = { key: found.backup, requestId: null, epoch: record.epoch, runId: winner.runId, isOverFile: true };
    return this.load(step, attempt, found.backup, 'loading a backup that is newer than the snapshot file');
  }

  private load(
    step: Step,
    attempt: Omit<LoadAttempt, 'sinceMs' | 'result'>,
    backup: string | null,
    reason: string,
  ): 'waiting' {
    this.attempt = { ...attempt, sinceMs: step.nowMs, result: 'loading' };
    this.state.data.expectBackup();
    step.act({ kind: 'load', backup, reason });
    return 'waiting';
  }

  private reportFailure(step: Step): void {
    if (this.failure === null) return;
    step.reportTrouble(
      'restore-failed',
      `The group has no data, and ${this.state.options.name} cannot restore its backup: ${this.failure}`,
      'It keeps trying. To start empty instead, point AUTOPILOT_BACKUP_URL at an empty folder or prefix, remove any restore settings, and restart the members.',
    );
  }
}
