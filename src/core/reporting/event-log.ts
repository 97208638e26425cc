import { confirmationsOf, type GroupRecord } from '../model/record.ts';
import { STATE_FORMAT, type SavedData } from '../model/saved-state.ts';
import type { Situation } from '../state/member-state.ts';
import type { Trouble } from '../model/status.ts';
import type { Turn } from '../state/step.ts';

/** What a member puts on paper: its state file, and one line for each trouble and each change of primary. */
export class Journal {
  troubles: readonly Trouble[] = [];

  private record: GroupRecord | null;
  private data: SavedData | null;
  private persistedAtMs = -Infinity;
  private changedAtMs = Infinity;
  private announcedEpoch = 0;
  private history: GroupRecord['history'] | null = null;

  constructor(private readonly self: Situation) {
    this.record = self.ledger.record;
    this.data = self.data.saved;
  }

  /**
   * What says whose writes a running Redis holds is written at once. The rest follows within T, so that no disk is
   * busy during a failover. A moving offset is only ever a hint, so it is written once a timeout and not synced.
   */
  persist(turn: Turn, exiting: boolean): void {
    const { options, ledger, redis, timing } = this.self;
    const { record } = ledger;
    const data = this.self.data.saved;
    if (record === this.record && data === this.data) return;
    const learned = data?.lineage !== this.data?.lineage;
    const proofChanged = data?.cleanStop !== this.data?.cleanStop || data?.flaw !== this.data?.flaw;
    const urgent = exiting || proofChanged || (learned && redis.down === null);
    const durable =
      urgent ||
      learned ||
      record !== this.record ||
      data?.runId !== this.data?.runId ||
      data?.appendOnly !== this.data?.appendOnly ||
      data?.position.epoch !== this.data?.position.epoch;
    if (durable) this.changedAtMs = Math.min(this.changedAtMs, turn.nowMs);
    const { timeoutMs } = timing;
    const due = durable ? turn.passed(this.changedAtMs + timeoutMs) : turn.nowMs >= this.persistedAtMs + timeoutMs;
    if (!due && !urgent) return;
    this.record = record;
    this.data = data;
    this.persistedAtMs = turn.nowMs;
    this.changedAtMs = Infinity;
    turn.act({ kind: 'persist', state: { format: STATE_FORMAT, name: options.name, record, data }, durable });
  }

  note(turn: Turn): void {
    const change = this.self.ledger.record?.history.at(-1);
    if (change && change.epoch !== this.announcedEpoch && this.self.ledger.confirmed) {
      this.announcedEpoch = change.epoch;
      const loss = change.lossy ? '; the failover was lossy, and confirmed writes may be gone' : '';
      const reason = `${change.to} is primary of epoch ${change.epoch}: ${change.reason}${loss}`;
      turn.act({ kind: 'note', level: change.lossy ? 'error' : 'info', reason });
    }
    this.noteDiscards(turn);
    for (const { code, reason, remedy } of turn.troubles) {
      if (this.troubles.some((old) => old.code === code)) continue;
      turn.act({ kind: 'note', level: 'warn', reason: `${code}: ${reason} ${remedy}` });
    }
    for (const { code } of this.troubles) {
      if (turn.troubles.some((trouble) => trouble.code === code)) continue;
      turn.act({ kind: 'note', level: 'info', reason: `${code} is over` });
    }
    this.troubles = turn.troubles;
  }

  private noteDiscards(turn: Turn): void {
    const { record, confirmed } = this.self.ledger;
    const before = this.history;
    if (!record || !confirmed || record.history === before) return;
    this.history = record.history;
    // What the first record tells happened before this agent's time.
    if (!before) return;
    for (const { epoch, from, to, lossy, discardedBytes = 0 } of record.history) {
      if (discardedBytes <= (before.find((change) => change.epoch === epoch)?.discardedBytes ?? 0)) continue;
      const what = `the failover to ${to} in epoch ${epoch} discarded at least ${discardedBytes} bytes of writes that ${from} had taken`;
      const which = lossy
        ? 'some may have been confirmed'
        : `none of them was confirmed by WAIT ${Math.max(1, confirmationsOf(record))}`;
      turn.act({ kind: 'note', level: 'warn', reason: `${what}; ${which}` });
    }
  }
}
