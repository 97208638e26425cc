import { compareStamps, stampOf, type GroupRecord, type StoredRecord, type Stamp } from '../model/record.ts';
import type { Timing } from '../timing.ts';
import { restored } from '../model/transitions.ts';
import type { Turn } from './step.ts';

export interface Proposal {
  readonly record: GroupRecord;
  readonly sentAtMs: number;
}

/** A watch can fail in silence, so a member reads the record after this many failure timeouts without word. */
const IDLE_READ_TIMEOUTS = 10;

/**
 * A member's knowledge of the record, and its one conversation with the store.
 * It never goes back to an older record: it puts the newer one back instead.
 */
export class Ledger {
  /** Null if the store has not vouched for the record, which then cannot be built on. */
  version: string | null = null;
  /** The store has answered a read since this agent started. Until then, an earlier agent may have known more. */
  confirmed = false;
  /** When the last read that was answered had been sent. */
  readAtMs = -Infinity;
  /** When the last of this agent's renewals that is known to have landed had been sent. */
  renewedAtMs = -Infinity;

  private reading: { readonly basis: GroupRecord | null; readonly sentAtMs: number } | null = null;
  private writing: (Proposal & { readonly basis: GroupRecord | null; readonly doubtful: boolean }) | null = null;
  /** A write with no reply. It may land at any time until the record has moved on. */
  private doubt: Proposal | null = null;
  private renewal: Proposal | null = null;
  private lastWritten: GroupRecord | null = null;
  /** What a read found in place of the known record. */
  private regression: StoredRecord | null = null;
  private readFailure: string | null = null;
  private writeFailure: string | null = null;
  private failedAtMs = -Infinity;
  private watchedAtMs = -Infinity;
  private servingAtMs = -Infinity;
  private mustRead = true;
  private rumour: Stamp = [0, 0, 0, 0];

  constructor(public record: GroupRecord | null) {}

  get failure(): string | null {
    return this.readFailure ?? this.writeFailure;
  }

  /** A write that may have landed unseen. A member does only what is safe both with it and without it. */
  get unsettled(): Proposal | null {
    return this.doubt ?? this.writing;
  }

  /** The record is the one that this agent last tried to write, or has the same place in the history. */
  get isAuthor(): boolean {
    const { record, lastWritten } = this;
    return !!record && !!lastWritten && compareStamps(stampOf(record), stampOf(lastWritten)) === 0;
  }

  get canWrite(): boolean {
    return this.idle && this.version !== null && !this.doubt && !this.regression;
  }

  /** The store has said "not found", and this member knows of no record either. */
  get vacant(): boolean {
    return this.idle && this.record === null;
  }

  private get idle(): boolean {
    return this.confirmed && !this.writing && !this.mustRead && this.readFailure === null;
  }

  onRead(snapshot: StoredRecord): void {
    const { reading, record: known } = this;
    if (!reading) return;
    this.reading = this.readFailure = null;
    this.confirmed = true;
    this.readAtMs = reading.sentAtMs;
    // An answer can be overtaken on its way. Only one that was asked for since the last news can contradict it.
    const overtaken = reading.basis !== known;
    if (overtaken) return this.offer(snapshot.record, snapshot.version);
    this.mustRead = false;
    this.regression = null;
    if (snapshot.record && this.yieldsTo(snapshot.record)) this.adopt(snapshot.record, snapshot.version);
    else if (known) this.regression = snapshot;
  }

  onWatched({ record, version }: StoredRecord, nowMs: number): void {
    this.watchedAtMs = nowMs;
    this.offer(record, version);
    if (version !== this.version) this.mustRead = true;
  }

  onWatchFailed(): void {
    this.mustRead = true;
  }

  /** An agent that may belong to a copy of the group speaks of a record. Only the store can tell whether it is ours. */
  onRumour(stamp: Stamp): void {
    if (!this.record || compareStamps(stamp, stampOf(this.record)) <= 0 || compareStamps(stamp, this.rumour) <= 0)
      return;
    this.rumour = stamp;
    this.mustRead = true;
  }

  /** Takes a record from a source that may be behind, if it is newer. */
  offer(record: GroupRecord | null, version: string | null): void {
    const known = this.record;
    if (!record || (known && (known.groupId !== record.groupId || !this.yieldsTo(record)))) return;
    if (!known || this.isNews(record)) this.adopt(record, version);
  }

  onReadFailed(reason: string, nowMs: number): void {
    this.reading = null;
    this.readFailure = reason;
    this.failedAtMs = nowMs;
    this.mustRead = true;
  }

  /** A null version means that the write has definitely lost. */
  onWritten(version: string | null): void {
    const { writing } = this;
    this.writing = this.writeFailure = null;
    if (!writing) return;
    if (version !== null) this.offer(writing.record, version);
    if (this.record === writing.basis) this.mustRead = true;
  }

  onWriteFailed(reason: string, nowMs: number): void {
    const { writing } = this;
    this.writing = null;
    if (!writing || this.record !== writing.basis) return;
    if (writing.doubtful) this.doubt = writing;
    this.writeFailure = reason;
    this.failedAtMs = nowMs;
    this.mustRead = true;
  }

  /** Reads when there is cause to, puts back a lost record, and settles a doubt. */
  upkeep(turn: Turn, timing: Timing): void {
    const { record, regression } = this;
    const serving = record?.state === 'serving';
    if (serving) this.servingAtMs = turn.nowMs;
    // Most elections are over within moments, and a read would only be in their way.
    const dueAtMs = serving
      ? Math.max(this.readAtMs, this.watchedAtMs) + timing.timeoutMs * IDLE_READ_TIMEOUTS
      : Math.max(this.readAtMs, this.servingAtMs) + timing.timeoutMs;
    if (!this.reading && (this.mustRead || turn.passed(dueAtMs))) {
      if (turn.passed(this.failedAtMs + timing.heartbeatMs)) this.read(turn);
    }
    if (!record || !this.idle) return;
    if (regression) {
      const reason = `restoring the record, which the store has ${regression.record ? 'rolled back' : 'lost'}`;
      this.write(turn, restored(record, regression.record), regression.version, reason, false);
    } else if (this.doubt) {
      // Whichever of the two lands, the other no longer can.
      const touched = { ...record, revision: record.revision + 1 };
      this.write(turn, touched, this.version, 'touching the record, to settle a write that had no reply', false);
    }
  }

  read(turn: Turn): void {
    if (this.reading) return;
    this.reading = { basis: this.record, sentAtMs: turn.nowMs };
    turn.act({ kind: 'read' });
  }

  found(turn: Turn, record: GroupRecord, reason: string): void {
    this.write(turn, record, null, reason, false);
  }

  /** Tries to write a successor of the present record. Nothing is queued: each turn proposes afresh. */
  propose(turn: Turn, next: GroupRecord, reason: string): void {
    if (!this.canWrite || !this.record) return;
    const record = { ...next, revision: this.record.revision + 1 };
    if (record.renewal !== this.record.renewal) this.renewal = { record, sentAtMs: turn.nowMs };
    this.write(turn, record, this.version, reason, true);
  }

  private write(turn: Turn, record: GroupRecord, version: string | null, reason: string, doubtful: boolean): void {
    this.writing = { record, sentAtMs: turn.nowMs, basis: this.record, doubtful };
    this.lastWritten = record;
    turn.act({ kind: 'write', record, version, reason });
  }

  /** Between two groups the store decides, except that a group with a past is not given up for one with none. */
  private yieldsTo(record: GroupRecord): boolean {
    const known = this.record;
    if (!known) return true;
    if (known.groupId !== record.groupId) return record.primary !== null || known.primary === null;
    return record.epoch >= known.epoch && compareStamps(stampOf(record), stampOf(known)) >= 0;
  }

  private isNews(record: GroupRecord): boolean {
    const known = this.record;
    return known?.groupId !== record.groupId || compareStamps(stampOf(record), stampOf(known)) > 0;
  }

  private adopt(record: GroupRecord, version: string | null): void {
    if (this.isNews(record)) {
      this.doubt = this.regression = this.writeFailure = null;
      this.mustRead = version === null || !this.confirmed || this.readFailure !== null;
      this.record = record;
    } else if (version !== this.version) {
      // The same stamp under another version: somebody else's restore, or the state file's copy confirmed.
      if (this.writing?.basis === this.record) this.writing = { ...this.writing, basis: record };
      this.record = record;
    }
    this.version = version;
    const mine = this.renewal?.record.renewal;
    if (this.renewal && mine?.by === record.renewal.by && mine.count === record.renewal.count) {
      this.renewedAtMs = this.renewal.sentAtMs;
    }
  }
}
