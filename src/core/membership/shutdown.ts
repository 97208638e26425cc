import type { Decision, Diagnosis } from '../io.ts';
import { hasReached } from '../model/position.ts';
import { memberOf, type GroupRecord } from '../model/record.ts';
import type { Report } from '../model/report.ts';
import { isWilling, parked, type Situation, type Stance } from '../state/member-state.ts';
import type { Turn } from '../state/step.ts';

type Stage =
  | { readonly kind: 'leaving' }
  /** `relieved`: the group has a primary and has let this member go, so its data is not needed. */
  | { readonly kind: 'parking'; readonly sinceMs: number; readonly relieved: boolean }
  | { readonly kind: 'saving' }
  | { readonly kind: 'done'; readonly saved: boolean; readonly clean: boolean }
  | { readonly kind: 'gone' };

/** `leading`: primary, with a handover still to try. An `outsider` has no place in the group to give up. */
export type Standing = 'leading' | 'member' | 'outsider';

/** How many failure timeouts a stopping member gives a primary or an election to let it go. */
const PATIENCE_TIMEOUTS = 3;

/** The last steps of a stopping member: be let go, park, save if its data may be needed, exit. */
export class Departure {
  private stage: Stage = { kind: 'leaving' };
  /** However long a successor took to catch up, the resignation that follows needs time of its own. */
  private ledAtMs = -Infinity;
  private failure: Diagnosis | null = null;

  constructor(private readonly self: Situation) {}

  /** Once there is one, it replaces the stance of the member's part. */
  get stance(): Stance | null {
    return this.stage.kind === 'leaving' ? null : parked('stopping');
  }

  get gone(): boolean {
    return this.stage.kind === 'gone';
  }

  onSaved(failure: string | null): void {
    if (this.stage.kind !== 'saving') return;
    this.stage = { kind: 'done', saved: failure === null, clean: failure === null };
    if (failure === null || this.self.redis.view?.appendOnly) return;
    const cause = `${this.self.options.name} has stopped without saving its data, which no primary has taken over: ${failure}.`;
    this.failure = {
      cause,
      remedy: 'Mend its disk. Writes since its last snapshot are lost, unless another member has them.',
    };
  }

  /** `sinceMs`: when this member's part last changed. */
  leave(turn: Turn, record: GroupRecord | null, standing: Standing, sinceMs: number): void {
    const { options, timing, peers, redis, ledger, stoppingSinceMs } = this.self;
    if (this.stage.kind !== 'leaving' || stoppingSinceMs === null) return;
    const relieved = record?.state === 'serving' && !memberOf(record, options.name);
    const pointless =
      record?.state === 'electing' &&
      !record.members.some(({ name }) => {
        const report = peers.recent(name, record, turn.nowMs);
        return report && isWilling(report);
      });
    const leading = standing === 'leading';
    const leftBehind = record && standing === 'member' ? this.leftBehind(turn, record) : [];
    const isFutile = pointless || (leftBehind.length > 0 && this.self.isOutOfTime(turn));
    if (leading) this.ledAtMs = turn.nowMs;
    const waitingSinceMs = Math.max(stoppingSinceMs, sinceMs, this.ledAtMs);
    const lingerMs = record?.state === 'serving' ? this.self.lingerMs : 0;
    const impatient = !leading && turn.passed(waitingSinceMs + lingerMs + PATIENCE_TIMEOUTS * timing.timeoutMs);
    const late = turn.passed(stoppingSinceMs + options.stopTimeoutMs);
    // A claim that is on its way would make this member primary behind its back.
    const writing = ledger.unsettled !== null && ledger.failure === null;
    const givesUp = !writing && (impatient || standing === 'outsider' || (isFutile && (redis.parked || !redis.view)));
    if (record && !relieved && !late && !givesUp) return;
    this.stage = { kind: 'parking', sinceMs: turn.nowMs, relieved };
    if (leftBehind.length === 0) return;
    this.failure = {
      cause: `${options.name} has stopped with the only copy of the last writes: ${leftBehind.join(' and ')} did not catch up in time.`,
      remedy:
        'Start it again on this data directory, before the others go on without those writes after absentTimeout.',
    };
  }

  /** The members that stay, if this one has resigned as their primary and none of them has all of its writes. */
  private leftBehind(turn: Turn, record: GroupRecord): string[] {
    const { options, peers } = this.self;
    if (!record.election?.final || record.primary?.name !== options.name || record.standby) return [];
    const reports = record.members.flatMap(({ name }) => peers.recent(name, record, turn.nowMs) ?? []);
    const staying = reports.filter(({ stopping, redis }) => !stopping && redis?.dataState.kind !== 'foreign');
    const hasAll = ({ redis }: Report): boolean =>
      redis?.dataState.kind === 'proven' && hasReached(redis.dataState.position, record.floor);
    return staying.some(hasAll) ? [] : staying.map(({ name }) => name);
  }

  /** The decision to exit, once it is time to. */
  finish(turn: Turn): Extract<Decision, { kind: 'exit' }> | null {
    const { redis, data, timing } = this.self;
    if (this.stage.kind === 'parking') {
      const { relieved, sinceMs } = this.stage;
      if (redis.parked && !relieved && data.dataState.kind === 'proven') {
        this.stage = { kind: 'saving' };
        turn.act({ kind: 'save', reason: 'saving the data, as no primary has taken it over' });
      } else if (redis.parked || !redis.view || redis.view.loading || turn.passed(sinceMs + timing.timeoutMs)) {
        this.stage = { kind: 'done', saved: false, clean: redis.parked && redis.view?.appendOnly === true };
      }
    }
    if (this.stage.kind !== 'done') return null;
    const { saved, clean } = this.stage;
    const runId = clean && redis.parked ? data.stopCleanly() : null;
    const vouched = runId === null ? null : { runId, appendOnly: redis.view?.appendOnly === true };
    this.stage = { kind: 'gone' };
    const outcome = this.failure ? 'stopped, with writes at risk' : saved ? 'stopped, with the data saved' : 'stopped';
    return { kind: 'exit', saved, clean: vouched, failure: this.failure, reason: outcome };
  }
}
