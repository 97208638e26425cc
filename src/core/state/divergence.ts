import { NOWHERE, hasReached, type Position } from '../model/position.ts';
import type { RedisView } from '../model/redis.ts';
import type { Divergence, SavedData } from '../model/saved-state.ts';

/**
 * Notices when a replica's data stops being what its offset stands for. A replica skips a command that it cannot run,
 * but still moves its offset on and acknowledges it. A partial resync never mends that.
 */
export class DivergenceDetector {
  /** Kept after it has ended, since the disk may still hold a snapshot from that time. */
  private lastDivergence: Divergence | undefined;
  private view: RedisView | null = null;
  private hasLoaded = false;
  private hasNewId = false;
  /** The last position of the diverged data. A snapshot with a later position holds the data of the full sync. */
  private divergedUpTo: Position | null = null;

  constructor(saved: SavedData | null) {
    this.lastDivergence = saved?.flaw;
  }

  /** Set while the data is diverged. */
  get current(): Divergence | null {
    return this.lastDivergence && !this.lastDivergence.until ? this.lastDivergence : null;
  }

  /** The last divergence, ended or not, for the state file. */
  get last(): Divergence | undefined {
    return this.lastDivergence;
  }

  /** The data is diverged, and a primary would still grant its replication id a partial resync. */
  get needsNewId(): boolean {
    return this.current !== null && !this.hasNewId;
  }

  onNewId(): void {
    this.hasNewId = true;
  }

  begin(since: Position, why: string): void {
    this.lastDivergence = this.current ?? { since, why };
    this.hasNewId = false;
    this.divergedUpTo = null;
  }

  /** For data that has been replaced from outside the group's history, or that has become the group's data. */
  forget(): void {
    this.lastDivergence = undefined;
  }

  /**
   * @param saved What was known before this view.
   * @param position The position that Redis's replication id stands for.
   * @param isPrimary This Redis has been elected, so its data is the group's, whatever it lacks.
   */
  onView(view: RedisView, saved: SavedData | null, position: Position | null, isPrimary: boolean): void {
    const before = this.view?.runId === view.runId ? this.view : null;
    const isSavedProcess = saved?.runId === view.runId;
    this.view = view;
    if (!before) [this.hasLoaded, this.hasNewId] = [isSavedProcess, false];
    if (!this.hasLoaded && !view.loading) this.onSnapshotLoaded(position);

    const skippedBefore = before?.skippedWrites ?? (isSavedProcess ? (saved.skippedWrites ?? 0) : 0);
    // On a primary the same counter rises for another reason: errors that it sends to its replicas.
    const wasReplica = view.role === 'replica' || before?.role === 'replica';
    const hasSkipped = wasReplica && view.skippedWrites > skippedBefore;
    const mayHaveTakenWrites =
      before !== null && view.role === 'replica' && !view.readOnly && view.unsavedChanges !== before.unsavedChanges;
    const since = saved?.position ?? NOWHERE;
    if (hasSkipped) this.begin(since, 'has skipped a write that it could not run');
    else if (mayHaveTakenWrites) this.begin(since, 'may have taken writes as a replica');
    else if (this.current && isPrimary) this.forget();
    else if (this.current && position && !view.loading) {
      const hasSyncedInFull = this.hasNewId && view.linked;
      if (hasSyncedInFull) this.lastDivergence = { ...this.current, until: this.divergedUpTo ?? position };
      else this.divergedUpTo = position;
    }
  }

  /** A restarted Redis may have loaded a snapshot that was saved while the data was diverged. */
  private onSnapshotLoaded(position: Position | null): void {
    const last = this.lastDivergence;
    this.hasLoaded = true;
    if (position && last?.until && hasReached(last.until, position) && !hasReached(last.since, position)) {
      this.lastDivergence = { since: last.since, why: 'has loaded a snapshot that may lack a write' };
    }
  }
}
