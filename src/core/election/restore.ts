import type { Contender } from './ranking.ts';
import type { ElectingRecord } from '../model/record.ts';
import type { Situation, Stance } from '../state/member-state.ts';
import type { Trouble } from '../model/status.ts';
import { answered } from '../model/transitions.ts';
import type { Turn } from '../state/step.ts';

const RETRY_TIMEOUTS = 2;
const SLOW_TIMEOUTS = 5;

interface Attempt {
  /** The election, the Redis process and the request that it is for. */
  readonly key: string;
  readonly requestId: string | null;
  readonly epoch: number;
  readonly runId: string;
  readonly sinceMs: number;
  stage: 'loading' | 'loaded' | 'none' | { readonly failure: string; readonly atMs: number };
}

export function restoringTrouble(name: string): Trouble {
  const remedy = `Its log shows the progress. To go on without the backup, stop ${name}.`;
  return { code: 'awaiting-members', reason: `The election waits for ${name} to load a backup.`, remedy };
}

/** Fills a winner's Redis from a backup before it claims: because it is blank, or because somebody asked. */
export class Restoration {
  private attempt: Attempt | null = null;
  private failure: string | null = null;

  constructor(private readonly self: Situation) {}

  /** Redis belongs to the loader now, whatever becomes of the election. */
  get loading(): boolean {
    return this.attempt?.stage === 'loading';
  }

  /** The member's stance while the loader works. */
  standBy(turn: Turn): Stance {
    const { options, timing, request } = this.self;
    if (request?.kind !== 'restore') this.reportFailure(turn);
    const slow = turn.passed((this.attempt?.sinceMs ?? 0) + SLOW_TIMEOUTS * timing.timeoutMs);
    if (slow) turn.troubles.push(restoringTrouble(options.name));
    return { desired: null, reason: 'loading a backup', restoring: true };
  }

  hasLoadedFor(record: ElectingRecord): boolean {
    const { attempt } = this;
    return (
      attempt?.stage === 'loaded' && attempt.epoch === record.epoch && attempt.runId === this.self.redis.view?.runId
    );
  }

  /** The id of the request whose backup is loaded, if one is. */
  loadedRequest(record: ElectingRecord): string | null {
    return this.hasLoadedFor(record) ? (this.attempt?.requestId ?? null) : null;
  }

  onDone(stage: Exclude<Attempt['stage'], 'loading'>): void {
    if (!this.attempt) return;
    this.attempt.stage = stage;
    this.failure = typeof stage === 'object' ? stage.failure : null;
    this.self.redis.forgetDesiredState();
    if (stage === 'loaded') this.self.data.disown(true);
  }

  /** Whether the winner may claim with the data that it has. If not, this sees to the loading. */
  isClear(turn: Turn, record: ElectingRecord, winner: Contender): boolean {
    const { options, request, setAside, ledger, data, timing } = this.self;
    const asked = request?.kind === 'restore' && request.to === options.name ? request : null;
    if (!asked && !(options.restores && !record.standby && winner.dataState.kind === 'blank')) return true;
    const key = `${record.epoch} ${winner.runId} ${asked?.id}`;
    const stage = this.attempt?.key === key ? this.attempt.stage : null;
    if (stage === 'loaded' || (stage === 'none' && !asked)) return true;
    const keeps = asked && !stage && winner.dataState.keys > 0;
    const kept = keeps ? setAside.keep(turn, 'a backup is about to replace it') : 'kept';
    if (asked && (stage || kept === 'failed')) {
      const reason =
        kept === 'failed' ? 'the present data could not be set aside' : (this.failure ?? 'there is no backup');
      ledger.propose(turn, answered(record, false, reason), `giving up the restore: ${reason}`);
      return false;
    }
    if (!asked) this.reportFailure(turn);
    const resting = typeof stage === 'object' && stage && !turn.passed(stage.atMs + RETRY_TIMEOUTS * timing.timeoutMs);
    if (resting || kept !== 'kept') return false;
    const requestId = asked?.id ?? null;
    this.attempt = { key, requestId, epoch: record.epoch, runId: winner.runId, sinceMs: turn.nowMs, stage: 'loading' };
    data.disown(false);
    const reason = asked ? 'loading the backup that was asked for' : 'the group has no data, so looking for a backup';
    turn.act({ kind: 'load', backup: asked?.backup ?? null, reason });
    return false;
  }

  private reportFailure(turn: Turn): void {
    if (this.failure === null) return;
    turn.trouble(
      'restore-failed',
      `The group has no data, and ${this.self.options.name} cannot restore its backup: ${this.failure}`,
      'It keeps trying. To start blank instead, unset AUTOPILOT_BACKUP_URL or point it at a new prefix.',
    );
  }
}
