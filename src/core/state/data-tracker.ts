import { NOWHERE, comparePositions, hasReached, type Position } from '../model/position.ts';
import type { PrimaryEntry } from '../model/record.ts';
import { isParked, sameEndpoint, type Endpoint, type RedisView } from '../model/redis.ts';
import type { DataState, FinalOffset, LineageEntry } from '../model/report.ts';
import type { Divergence, LoadedSnapshot, SavedData } from '../model/saved-state.ts';
import { DivergenceDetector } from './divergence.ts';

/** How many replication ids are remembered. */
const LINEAGE_LENGTH = 32;
const BLANK: DataState = { kind: 'blank', position: NOWHERE, keys: 0 };

/** The primary whose writes this Redis has been told to take. With no upstream, it is that primary itself. */
interface ExpectedWriter {
  readonly primary: PrimaryEntry;
  readonly upstream: Endpoint | null;
}

/**
 * Works out the position of this member's data in the group's history. Redis gives only a replication id and an offset,
 * so this class keeps the lineage: which id belongs to which epoch. Where the id says nothing, the state file may.
 */
export class DataTracker {
  private current: DataState = BLANK;
  private foreignWrites = false;
  private furthestPosition: Position = NOWHERE;

  private groupId: string | null = null;
  private view: RedisView | null = null;
  private writer: ExpectedWriter | null = null;
  private lineage: readonly LineageEntry[] = [];
  private readonly detector: DivergenceDetector;

  constructor(private savedData: SavedData | null) {
    this.detector = new DivergenceDetector(savedData);
  }

  get state(): DataState {
    return this.current;
  }

  /** What the state file should hold. The object is replaced only when that changes. */
  get saved(): SavedData | null {
    return this.savedData;
  }

  /** The data has keys that the group's history does not account for. */
  get hasForeignWrites(): boolean {
    return this.foreignWrites;
  }

  /** While the data is just what Redis loaded from a snapshot: when that was written, by the wall clock. */
  get snapshotAtMs(): number | null {
    const loaded = this.savedOfThisGroup?.loadedSnapshot;
    return loaded && this.view && holds(this.view, loaded) ? loaded.atMs : null;
  }

  /** The furthest position that the present Redis process has had. A failed sync can leave it with less. */
  get furthest(): Position {
    return this.furthestPosition;
  }

  /** Set while the data differs from the history that its offset stands for. Only a full sync mends that. */
  get divergence(): Divergence | null {
    return this.detector.current;
  }

  get needsNewId(): boolean {
    return this.detector.needsNewId;
  }

  private get savedOfThisGroup(): SavedData | null {
    return this.savedData?.groupId === this.groupId ? this.savedData : null;
  }

  lineageOf(replId: string): LineageEntry | undefined {
    return this.lineage.findLast((entry) => entry.replId === replId);
  }

  /** How far the Redis process with this run id came, if that is certain. `isSealed` is about the present process. */
  finalOffsetOf(runId: string, isSealed: boolean): FinalOffset | null {
    if (this.view?.runId === runId) {
      // A Redis that has skipped a write has still acknowledged it, so a diverged Redis can tell its offset too.
      const divergedUpTo = this.divergence && this.positionById(this.view);
      const isKnown = this.current.kind === 'proven' || this.current.kind === 'blank' || divergedUpTo !== null;
      // An earlier agent may have died before it saved which epoch the last replication id belongs to.
      const { replId, offset, resumable } = this.view;
      const knownOffset = (divergedUpTo ?? this.current.position).offset;
      const hasUnknownWrites = resumable && !this.lineageOf(replId) && offset > knownOffset;
      return isSealed && isKnown && !hasUnknownWrites ? { runId, reached: this.furthestPosition } : null;
    }
    const saved = this.savedOfThisGroup;
    return saved?.cleanStop && saved.runId === runId ? { runId, reached: saved.position } : null;
  }

  /** Call it before Redis takes this primary's writes. From then on, an earlier clean stop proves nothing. */
  expectWritesOf(primary: PrimaryEntry, upstream: Endpoint | null): void {
    if (this.writer?.primary.epoch === primary.epoch && this.writer.upstream?.host === upstream?.host) return;
    this.writer = { primary, upstream };
    if (this.savedData?.cleanStop) this.savedData = { ...this.savedData, cleanStop: false };
    this.setLoadedSnapshot(undefined);
    this.reassess();
  }

  /** Call it before a backup is loaded into Redis. */
  expectBackup(): void {
    this.writer = null;
    if (this.savedData) this.savedData = { ...this.savedData, cleanStop: false };
    this.reassess();
  }

  /** The data is now a backup's, which has no place in the group's history. */
  onBackupLoaded(): void {
    this.writer = null;
    if (this.savedData) this.savedData = { ...this.savedData, cleanStop: false, position: NOWHERE };
    this.setLoadedSnapshot(undefined);
    this.detector.forget();
    this.reassess();
  }

  /** For data that may differ from the primary's, though their replication ids and offsets agree. */
  markDiverged(why: string): void {
    this.detector.begin(this.current.position, why);
    this.reassess();
  }

  /** Redis has been given a replication id that no primary knows. */
  onNewId(): void {
    this.detector.onNewId();
  }

  learnLineage(entry: LineageEntry): void {
    // The primaries of a standby all pass on the source's id, so one id can belong to several epochs. The last counts.
    if ((this.lineageOf(entry.replId)?.epoch ?? 0) >= entry.epoch) return;
    this.addLineage(entry);
    this.reassess();
  }

  /**
   * Call it once Redis is parked for good and its data is on disk. Gives the run id whose position the state file then
   * proves, or null if the data is not what that position says.
   */
  markCleanStop(): string | null {
    const saved = this.savedOfThisGroup;
    const { kind, position } = this.current;
    if (!saved || kind !== 'proven' || this.foreignWrites || !hasReached(position, this.furthestPosition)) return null;
    this.savedData = { ...saved, cleanStop: true, appendOnly: this.view?.appendOnly };
    return saved.runId;
  }

  onView(view: RedisView, groupId: string): void {
    if (view !== this.view || groupId !== this.groupId) this.assess(view, groupId);
  }

  private reassess(): void {
    if (this.view && this.groupId !== null) this.assess({ ...this.view }, this.groupId);
  }

  private assess(view: RedisView, groupId: string): void {
    if (groupId !== this.groupId) this.onNewGroup(groupId);
    const isFirstWithData = !view.loading && (view.runId !== this.view?.runId || this.view.loading);
    if (view.runId !== this.view?.runId) this.onNewProcess(view.runId);
    // A Redis that somebody has promoted by hand may hold writes that its file lacks.
    if (view.role === 'primary') this.setLoadedSnapshot(undefined);
    else if (isFirstWithData && !this.writer) this.noteLoadedSnapshot(view);
    this.attributeReplId(view);
    this.view = view;
    const byId = this.positionById(view);
    if (byId && hasReached(byId, this.furthestPosition)) this.furthestPosition = byId;
    this.detectDivergence(view, byId);
    if (view.loading) {
      this.current = BLANK;
      return;
    }

    // A full sync that fails while loading leaves Redis empty, but with its old id and offset. After a promotion by
    // hand that id even looks resumable, as the previous id.
    const isEmptiedBySync = view.keys === 0 && !(view.resumable && this.lineageOf(view.replId));
    const proven = isEmptiedBySync ? null : byId;
    const state: DataState = proven ? { kind: 'proven', position: proven, keys: view.keys } : this.assessByFiles(view);
    this.current = this.divergence ? limitTo(this.divergence, state) : state;
    const hasWrittenPastHistory = byId !== null && view.offset > byId.offset;
    this.foreignWrites = view.keys > 0 && (hasWrittenPastHistory || this.current.position.epoch === 0);
    if (proven) this.savePosition(view, groupId, proven);
  }

  private onNewGroup(groupId: string): void {
    this.groupId = groupId;
    this.lineage = this.savedOfThisGroup?.lineage ?? [];
    this.view = null;
    if (!this.savedOfThisGroup) this.detector.forget();
  }

  private onNewProcess(runId: string): void {
    const saved = this.savedOfThisGroup;
    this.view = this.writer = null;
    this.furthestPosition = saved?.runId === runId ? saved.position : NOWHERE;
  }

  /** Only a process that the state file does not know is sure to hold what it loaded. */
  private noteLoadedSnapshot(view: RedisView): void {
    const { runId, keys, offset, files } = view;
    const saved = this.savedOfThisGroup;
    if (!saved || saved.runId === runId) return;
    // A file that a person has put in place of the one from a clean stop is wanted, however old it is.
    if (files.snapshotAtMs === undefined || files.replacedSince === saved.runId)
      return this.setLoadedSnapshot(undefined);
    const isSavedAgain = saved.loadedSnapshot && holds(view, saved.loadedSnapshot);
    if (!isSavedAgain) this.setLoadedSnapshot({ atMs: files.snapshotAtMs, keys, offset });
  }

  private setLoadedSnapshot(loadedSnapshot: LoadedSnapshot | undefined): void {
    const saved = this.savedData;
    if (saved && saved.loadedSnapshot !== loadedSnapshot) this.savedData = { ...saved, loadedSnapshot };
  }

  private detectDivergence(view: RedisView, position: Position | null): void {
    const saved = this.savedOfThisGroup;
    const isPrimary = this.writer?.upstream === null && view.role === 'primary';
    this.detector.onView(view, saved, position, isPrimary);
    if (saved && saved.flaw !== this.detector.last) this.savedData = { ...saved, flaw: this.detector.last };
  }

  /** A new replication id belongs to the expected primary's epoch, unless somebody has pointed Redis elsewhere. */
  private attributeReplId(view: RedisView): void {
    if (!this.writer) return;
    const { primary, upstream } = this.writer;
    const isAsSteered = isParked(view) || (upstream ? sameEndpoint(view.upstream, upstream) : view.role === 'primary');
    const hasNewId = this.view !== null && view.replId !== this.view.replId;
    // A replica that has a previous id may have been promoted by hand and demoted again, and so made the id itself.
    // If the id is the primary's after all, the next heartbeat says so.
    const isWritersId = upstream ? hasNewId && view.previous === null : hasNewId || view.role === 'primary';
    if (upstream && !isAsSteered) this.writer = null;
    else if (isAsSteered && isWritersId && !this.lineageOf(view.replId)) {
      this.addLineage({ replId: view.replId, epoch: primary.epoch, firstOffset: primary.firstOffset });
    }
  }

  private addLineage(entry: LineageEntry): void {
    this.lineage = [...this.lineage, entry].slice(-LINEAGE_LENGTH);
    if (this.savedOfThisGroup) this.savedData = { ...this.savedOfThisGroup, lineage: this.lineage };
  }

  /** The position that Redis's present or previous replication id proves, if either is known. */
  private positionById(view: RedisView): Position | null {
    const point = this.lineageOf(view.replId) ? view : view.previous;
    const entry = point && this.lineageOf(point.replId);
    if (!point || !entry) return null;
    if (point.offset >= entry.firstOffset) return { epoch: entry.epoch, offset: point.offset };
    return { epoch: Math.min(this.savedOfThisGroup?.position.epoch ?? 0, entry.epoch - 1), offset: point.offset };
  }

  /** For data with an unknown replication id: goes by the state file, and corrects that where it is shown to be wrong. */
  private assessByFiles(view: RedisView): DataState {
    const { keys, offset, appendOnly, files } = view;
    const saved = this.savedOfThisGroup;
    if (!saved) return keys === 0 ? BLANK : { kind: 'foreign', position: { epoch: 0, offset }, keys };
    // An append-only file keeps no id, and nor does the snapshot of a primary that never had a replica.
    const isAsSaved = (appendOnly || offset <= 1) && files.replacedSince !== saved.runId;
    if (isAsSaved && saved.cleanStop && saved.keys === keys) return { kind: 'proven', position: saved.position, keys };
    // The files were replaced after the stop. That shows only until Redis next saves, so the position is dropped now.
    if (keys > 0 && files.replacedSince === saved.runId && saved.position.epoch > 0) {
      this.savedData = { ...saved, cleanStop: false, position: NOWHERE };
    }
    if (keys > 0) return { kind: 'hinted', position: isAsSaved ? saved.position : NOWHERE, keys };

    // Data whose keys were all deleted is not blank. Redis counts the commands of a replayed append-only file as changes.
    const hasLoadedNoKeys = saved.keys === 0 ? appendOnly || files.hadSnapshot : appendOnly && view.unsavedChanges > 0;
    // A failed full sync leaves no keys either, so this holds only for a Redis that has not attached yet.
    if (!isAsSaved || !hasLoadedNoKeys || this.writer || this.furthestPosition.epoch > 0) return BLANK;
    if (saved.keys > 0) this.savedData = { ...saved, keys, cleanStop: false };
    return { kind: 'hinted', position: saved.position, keys };
  }

  private savePosition(view: RedisView, groupId: string, position: Position): void {
    const saved = this.savedOfThisGroup;
    const { runId, keys, appendOnly, skippedWrites } = view;
    if (saved && comparePositions(saved.position, position) === 0 && saved.keys === keys) {
      const isSaved = saved.runId === runId && saved.appendOnly === appendOnly && saved.skippedWrites === skippedWrites;
      // The proof of a clean stop is kept until the data changes, in case this start is cut short.
      if (saved.cleanStop || isSaved) return;
    }
    this.savedData = {
      ...saved,
      groupId,
      lineage: this.lineage,
      runId,
      position,
      keys,
      cleanStop: false,
      appendOnly,
      skippedWrites,
      flaw: this.detector.last,
    };
  }
}

/** The note of a snapshot can outlive its data, since an agent of the first release keeps it through any writes. */
function holds({ keys, offset }: RedisView, snapshot: LoadedSnapshot): boolean {
  return keys === snapshot.keys && offset === snapshot.offset;
}

/** Diverged data counts only up to the last position at which it was known to be right, and only as a hint. */
function limitTo({ since }: Divergence, state: DataState): DataState {
  if (state.kind === 'blank' || state.kind === 'foreign') return state;
  return { kind: 'hinted', position: hasReached(state.position, since) ? since : state.position, keys: state.keys };
}
