import { Divergence } from './divergence.ts';
import { NOWHERE, comparePositions, hasReached, type Position } from '../model/position.ts';
import type { PrimaryEntry } from '../model/record.ts';
import { isParked, sameEndpoint, type Endpoint, type RedisView } from '../model/redis.ts';
import type { DataState, Lineage, FinalOffset } from '../model/report.ts';
import type { Flaw, SavedData } from '../model/saved-state.ts';

const LINEAGE_LENGTH = 32;
const BLANK: DataState = { kind: 'blank', position: NOWHERE, keys: 0 };

/** Where new data may come from: the primary of one epoch, which is this very Redis if there is no upstream. */
interface Source {
  readonly primary: PrimaryEntry;
  readonly upstream: Endpoint | null;
}

/** Works out where in the group's history a member's data stands, from what Redis says and the state file remembers. */
export class Provenance {
  dataState: DataState = BLANK;
  /** The data has keys that the group's history does not account for. */
  strayed = false;
  /** The furthest position that the present Redis process has had. A failed sync can leave it with less. */
  reached: Position = NOWHERE;

  private groupId: string | null = null;
  private last: RedisView | null = null;
  private source: Source | null = null;
  private lineage: readonly Lineage[] = [];

  private readonly divergence: Divergence;

  constructor(public saved: SavedData | null) {
    this.divergence = new Divergence(saved);
  }

  /** Set while the data differs from the history that its offset stands for. Only a full sync mends that. */
  get flaw(): Flaw | null {
    return this.divergence.flaw;
  }

  get needsNewId(): boolean {
    return this.divergence.needsNewId;
  }

  /** The state file, if it is about this group. */
  private get remembered(): SavedData | null {
    return this.saved?.groupId === this.groupId ? this.saved : null;
  }

  /** Says that Redis is about to take this primary's writes. From then on, a clean stop proves nothing. */
  expect(primary: PrimaryEntry, upstream: Endpoint | null): void {
    if (this.source?.primary.epoch === primary.epoch && this.source.upstream?.host === upstream?.host) return;
    this.source = { primary, upstream };
    if (this.saved?.cleanStop) this.saved = { ...this.saved, cleanStop: false };
    this.reassess();
  }

  /** Says that Redis is about to be filled from outside the group's history or, with `replaced`, has been. */
  disown(replaced: boolean): void {
    this.source = null;
    if (this.saved) this.saved = { ...this.saved, cleanStop: false, ...(replaced && { position: NOWHERE }) };
    if (replaced) this.divergence.forget();
    this.reassess();
  }

  /** Says that the data may differ from the primary's, though their histories agree. */
  distrust(why: string): void {
    this.divergence.begin(this.dataState.position, why);
    this.reassess();
  }

  /** Says that Redis has a replication id which no primary knows. */
  onNewId(): void {
    this.divergence.onNewId();
  }

  learn(entry: Lineage): void {
    // A standby's primaries all pass on the same id, each in its own epoch.
    if ((this.lineageOf(entry.replId)?.epoch ?? 0) >= entry.epoch) return;
    this.remember(entry);
    this.reassess();
  }

  lineageOf(replId: string): Lineage | undefined {
    return this.lineage.findLast((entry) => entry.replId === replId);
  }

  /** Says that Redis is parked for good, with its data on disk. Gives the run id that the state file then vouches for. */
  stopCleanly(): string | null {
    const saved = this.remembered;
    const whole =
      this.dataState.kind === 'proven' && !this.strayed && hasReached(this.dataState.position, this.reached);
    if (!saved || !whole) return null;
    this.saved = { ...saved, cleanStop: true, appendOnly: this.last?.appendOnly };
    return saved.runId;
  }

  /** How far the Redis with this run id came, if that is known for sure. `final` says that the present one is sealed. */
  testify(runId: string, final: boolean): FinalOffset | null {
    if (this.last?.runId === runId) {
      // A Redis that has skipped a write has acknowledged it all the same.
      const flawedUpTo = this.flaw && this.place(this.last);
      const accounted = this.dataState.kind === 'proven' || this.dataState.kind === 'blank' || flawedUpTo !== null;
      // An earlier agent may have died before it noted whose writes these are.
      const { replId, offset, resumable } = this.last;
      const unexplained =
        resumable && !this.lineageOf(replId) && offset > (flawedUpTo ?? this.dataState.position).offset;
      return final && accounted && !unexplained ? { runId, reached: this.reached } : null;
    }
    const saved = this.remembered;
    return saved?.cleanStop && saved.runId === runId ? { runId, reached: saved.position } : null;
  }

  assess(view: RedisView, groupId: string): void {
    if (view === this.last && groupId === this.groupId) return;
    if (groupId !== this.groupId) {
      this.groupId = groupId;
      this.lineage = this.remembered?.lineage ?? [];
      this.last = null;
      if (!this.remembered) this.divergence.forget();
    }
    if (view.runId !== this.last?.runId) {
      this.last = this.source = null;
      this.reached = this.remembered?.runId === view.runId ? this.remembered.position : NOWHERE;
    }
    this.attribute(view);
    this.last = view;
    const placed = this.place(view);
    if (placed && hasReached(placed, this.reached)) this.reached = placed;
    const isPrimary = this.source?.upstream === null && view.role === 'primary';
    this.divergence.follow(view, this.remembered, placed, isPrimary);
    const { flaw, remembered } = this.divergence;
    if (this.remembered && this.remembered.flaw !== remembered) this.saved = { ...this.remembered, flaw: remembered };
    if (view.loading) {
      this.dataState = BLANK;
      return;
    }
    // A full sync that fails while loading leaves the old id and offset on no data at all. A promotion by hand
    // would then make them look resumable again, as the previous id.
    const emptied = view.keys === 0 && !(view.resumable && this.lineageOf(view.replId));
    this.dataState = placed && !emptied ? { kind: 'proven', position: placed, keys: view.keys } : this.guess(view);
    if (flaw && this.dataState.kind !== 'blank' && this.dataState.kind !== 'foreign') {
      const { position, keys } = this.dataState;
      this.dataState = { kind: 'hinted', position: hasReached(position, flaw.since) ? flaw.since : position, keys };
    }
    const wroteOnItsOwn = placed !== null && view.offset > placed.offset;
    this.strayed = view.keys > 0 && (wroteOnItsOwn || this.dataState.position.epoch === 0);
    if (placed && !emptied) this.note(view, groupId, placed);
  }

  private reassess(): void {
    const { last, groupId } = this;
    if (last && groupId !== null) this.assess({ ...last }, groupId);
  }

  /** A new replication id comes from the source, as long as nobody has pointed Redis elsewhere. */
  private attribute(view: RedisView): void {
    if (!this.source) return;
    const { primary, upstream } = this.source;
    const onCourse = isParked(view) || (upstream ? sameEndpoint(view.upstream, upstream) : view.role === 'primary');
    const changed = this.last !== null && view.replId !== this.last.replId;
    // A replica with a previous id may have been promoted by hand and back. Its primary's heartbeat will tell.
    const fromSource = upstream ? changed && view.previous === null : changed || view.role === 'primary';
    if (upstream && !onCourse) this.source = null;
    else if (onCourse && fromSource && !this.lineageOf(view.replId)) {
      this.remember({ replId: view.replId, epoch: primary.epoch, firstOffset: primary.firstOffset });
    }
  }

  private remember(entry: Lineage): void {
    this.lineage = [...this.lineage, entry].slice(-LINEAGE_LENGTH);
    if (this.remembered) this.saved = { ...this.remembered, lineage: this.lineage };
  }

  /** The position that Redis's own replication ids prove. */
  private place(view: RedisView): Position | null {
    const point = this.lineageOf(view.replId) ? view : view.previous;
    const entry = point && this.lineageOf(point.replId);
    if (!point || !entry) return null;
    if (point.offset >= entry.firstOffset) return { epoch: entry.epoch, offset: point.offset };
    return { epoch: Math.min(this.remembered?.position.epoch ?? 0, entry.epoch - 1), offset: point.offset };
  }

  /** What can be said of data whose replication id says nothing. */
  private guess(view: RedisView): DataState {
    const { keys, offset, appendOnly, files } = view;
    const saved = this.remembered;
    if (!saved) return keys === 0 ? BLANK : { kind: 'foreign', position: { epoch: 0, offset }, keys };
    // An append-only file keeps no id, and nor does the snapshot of a primary that never had a replica.
    const isAsSaved = (appendOnly || offset <= 1) && files.replacedSince !== saved.runId;
    if (isAsSaved && saved.cleanStop && saved.keys === keys) return { kind: 'proven', position: saved.position, keys };
    // Once Redis has saved the other files' data, they could no longer be told from those of the stop.
    if (keys > 0 && files.replacedSince === saved.runId && saved.position.epoch > 0) {
      this.saved = { ...saved, cleanStop: false, position: NOWHERE };
    }
    if (keys > 0) return { kind: 'hinted', position: isAsSaved ? saved.position : NOWHERE, keys };
    // Data from which every key was deleted is still data. Replaying an append-only file counts as changes.
    const wasEmptied = saved.keys === 0 ? appendOnly || files.hadSnapshot : appendOnly && view.unsavedChanges > 0;
    // A full sync that has failed leaves no keys either.
    if (!isAsSaved || !wasEmptied || this.source || this.reached.epoch > 0) return BLANK;
    if (saved.keys > 0) this.saved = { ...saved, keys, cleanStop: false };
    return { kind: 'hinted', position: saved.position, keys };
  }

  private note(view: RedisView, groupId: string, position: Position): void {
    const saved = this.remembered;
    const { runId, keys, appendOnly, skippedWrites } = view;
    if (saved && comparePositions(saved.position, position) === 0 && saved.keys === keys) {
      // The proof of a clean stop is kept until the data moves, in case this start is cut short too.
      const isNoted = saved.runId === runId && saved.appendOnly === appendOnly && saved.skippedWrites === skippedWrites;
      if (saved.cleanStop || isNoted) return;
    }
    const flaw = this.divergence.remembered;
    const { lineage } = this;
    this.saved = {
      ...saved,
      groupId,
      lineage,
      runId,
      position,
      keys,
      cleanStop: false,
      appendOnly,
      skippedWrites,
      flaw,
    };
  }
}
