import { memberOf, type GroupRecord } from './record.ts';
import { isWilling, parked, type Situation, type Stance } from './situation.ts';
import type { Turn } from './turn.ts';

type Stage =
  | { readonly kind: 'leaving' }
  /** `relieved`: the group has a primary and has let this member go, so its data is not needed. */
  | { readonly kind: 'parking'; readonly sinceMs: number; readonly relieved: boolean }
  | { readonly kind: 'saving' }
  | { readonly kind: 'done'; readonly saved: boolean; readonly clean: boolean }
  | { readonly kind: 'gone' };

/** How many failure timeouts a stopping member gives a primary or an election to let it go. */
const PATIENCE_TIMEOUTS = 3;

/** The last steps of a stopping member: be let go, park, save if its data may be needed, exit. */
export class Departure {
  private stage: Stage = { kind: 'leaving' };
  /** However long a successor took to catch up, the resignation that follows needs time of its own. */
  private ledAtMs = -Infinity;

  constructor(private readonly self: Situation) {}

  /** Once there is one, it replaces the stance of the member's part. */
  get stance(): Stance | null {
    return this.stage.kind === 'leaving' ? null : parked('stopping');
  }

  get gone(): boolean {
    return this.stage.kind === 'gone';
  }

  onSaved(failure: string | null): void {
    if (this.stage.kind === 'saving') this.stage = { kind: 'done', saved: failure === null, clean: failure === null };
  }

  /** `leading`: this member is primary and still has a handover to try. `sinceMs`: when its part last changed. */
  leave(turn: Turn, record: GroupRecord | null, leading: boolean, sinceMs: number): void {
    const { options, timing, peers, redis, ledger, stoppingSinceMs } = this.self;
    if (this.stage.kind !== 'leaving' || stoppingSinceMs === null) return;
    const relieved = record?.state === 'serving' && !memberOf(record, options.name);
    const pointless =
      record?.state === 'electing' &&
      !record.members.some(({ name }) => {
        const report = peers.recent(name, record, turn.nowMs);
        return report && isWilling(report);
      });
    if (leading) this.ledAtMs = turn.nowMs;
    const waitingSinceMs = Math.max(stoppingSinceMs, sinceMs, this.ledAtMs);
    const lingerMs = record?.state === 'serving' ? this.self.lingerMs : 0;
    const impatient = !leading && turn.passed(waitingSinceMs + lingerMs + PATIENCE_TIMEOUTS * timing.timeoutMs);
    const late = turn.passed(stoppingSinceMs + options.stopTimeoutMs);
    // A claim that is on its way would make this member primary behind its back.
    const writing = ledger.unsettled !== null && ledger.failure === null;
    const givesUp = !writing && (impatient || (pointless && (redis.parked || !redis.view)));
    if (!record || relieved || late || givesUp) {
      this.stage = { kind: 'parking', sinceMs: turn.nowMs, relieved };
    }
  }

  /** The reason to exit, once it is time to. */
  finish(turn: Turn): { readonly saved: boolean; readonly reason: string } | null {
    const { redis, data, timing } = this.self;
    if (this.stage.kind === 'parking') {
      const { relieved, sinceMs } = this.stage;
      if (redis.parked && !relieved && data.holding.kind === 'proven') {
        this.stage = { kind: 'saving' };
        turn.act({ kind: 'save', reason: 'saving the data, as no primary has taken it over' });
      } else if (redis.parked || !redis.view || redis.view.loading || turn.passed(sinceMs + timing.timeoutMs)) {
        this.stage = { kind: 'done', saved: false, clean: redis.parked && redis.view?.appendOnly === true };
      }
    }
    if (this.stage.kind !== 'done') return null;
    const { saved, clean } = this.stage;
    if (clean && redis.parked) data.stopCleanly();
    this.stage = { kind: 'gone' };
    return { saved, reason: saved ? 'stopped, with the data saved' : 'stopped' };
  }
}
