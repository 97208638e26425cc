import { NOWHERE, hasReached, type Position } from '../model/position.ts';
import type { RedisView } from '../model/redis.ts';
import type { Flaw, SavedData } from '../model/saved-state.ts';

/**
 * Notices when a replica's data stops being what its offset stands for. A replica skips a command that it cannot run,
 * moves its offset on and acknowledges it, and a partial resync never mends that.
 */
export class Divergence {
  /** The last flaw. It is kept once it has ended, since the disk may still hold a snapshot from that time. */
  private last: Flaw | undefined;
  private view: RedisView | null = null;
  private hasLoaded = false;
  private hasNewId = false;
  /** The last position of the flawed data. A later snapshot is of the full sync. */
  private flawedUpTo: Position | null = null;

  constructor(saved: SavedData | null) {
    this.last = saved?.flaw;
  }

  /** The flaw that the data has now. */
  get flaw(): Flaw | null {
    return this.last && !this.last.until ? this.last : null;
  }

  /** For the state file. */
  get remembered(): Flaw | undefined {
    return this.last;
  }

  /** Redis would still be granted a partial resync. */
  get needsNewId(): boolean {
    return this.flaw !== null && !this.hasNewId;
  }

  onNewId(): void {
    this.hasNewId = true;
  }

  begin(since: Position, why: string): void {
    this.last = this.flaw ?? { since, why };
    this.hasNewId = false;
    this.flawedUpTo = null;
  }

  /** The data has been replaced from outside the group's history, or has become the group's. */
  forget(): void {
    this.last = undefined;
  }

  /**
   * `saved`: what was known before this view. `placed`: the position that Redis's replication id stands for.
   * `isPrimary`: the data is the group's now, whatever it lacks.
   */
  follow(view: RedisView, saved: SavedData | null, placed: Position | null, isPrimary: boolean): void {
    const before = this.view?.runId === view.runId ? this.view : null;
    const isKnown = saved?.runId === view.runId;
    this.view = view;
    if (!before) [this.hasLoaded, this.hasNewId] = [isKnown, false];
    if (!this.hasLoaded && !view.loading) this.checkSnapshot(placed);

    const skippedBefore = before?.skippedWrites ?? (isKnown ? (saved.skippedWrites ?? 0) : 0);
    // On a primary, the same count rises with errors that it sends to replicas.
    const wasReplica = view.role === 'replica' || before?.role === 'replica';
    const mayHaveTakenWrites =
      view.role === 'replica' && !view.readOnly && view.unsavedChanges !== before?.unsavedChanges;
    const since = saved?.position ?? NOWHERE;
    if (wasReplica && view.skippedWrites > skippedBefore)
      this.begin(since, 'has skipped a write that it could not run');
    else if (before && mayHaveTakenWrites) this.begin(since, 'may have taken writes as a replica');
    else if (this.flaw && isPrimary) this.forget();
    else if (this.flaw && placed && !view.loading) {
      if (this.hasNewId && view.linked) this.last = { ...this.flaw, until: this.flawedUpTo ?? placed };
      else this.flawedUpTo = placed;
    }
  }

  private checkSnapshot(placed: Position | null): void {
    const { last } = this;
    this.hasLoaded = true;
    if (placed && last?.until && hasReached(last.until, placed) && !hasReached(last.since, placed)) {
      this.last = { since: last.since, why: 'has loaded a snapshot that may lack a write' };
    }
  }
}
