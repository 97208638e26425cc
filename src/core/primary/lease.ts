import { isInherited, quorumOf, votersOf, type GroupRecord } from '../model/record.ts';
import type { Report } from '../model/report.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';

/**
 * Until when the primary may take writes (P1). A voter answers each heartbeat with a promise not to help elect another
 * for T. The primary counts from when it sent the heartbeat, and the voter from when it got it, which is later. So the
 * lease ends before the promise does, and no two clocks need to agree.
 */
export class Lease {
  /** For each member, when the last heartbeat that it has answered was sent. */
  private readonly promises = new Map<string, number>();
  private lastEndsAtMs = -Infinity;
  private graceEndsAtMs = -Infinity;
  private lostAtMs = Infinity;

  constructor(
    private readonly state: Needs<'options' | 'timing' | 'recordCache' | 'contact'>,
    private readonly epochSinceMs: number,
  ) {}

  /** As it was last computed. */
  get endsAtMs(): number {
    return this.lastEndsAtMs;
  }

  /** Since when the lease has been lost. Infinity while it is held, and while a new primary waits for its first. */
  get lostSinceMs(): number {
    return this.lostAtMs;
  }

  promisedAtMs(name: string): number {
    return this.promises.get(name) ?? -Infinity;
  }

  /** The end of the lease by promises and renewals alone, with no grace. */
  promisedUntilMs(record: GroupRecord): number {
    const { recordCache, options } = this.state;
    const inherited = isInherited(record, options.incarnation);
    const endsAtMs = this.endUnder(record, recordCache.renewedAtMs, inherited);
    const unsettled = recordCache.unsettledWrite;
    // An election would count by whichever of the two records is in the store, so the lease must hold under both.
    return unsettled ? Math.min(endsAtMs, this.endUnder(unsettled.record, unsettled.sentAtMs, inherited)) : endsAtMs;
  }

  onReport({ name, promise }: Report): void {
    if (promise?.incarnation !== this.state.options.incarnation || promise.sentAtMs < this.epochSinceMs) return;
    if (promise.sentAtMs > this.promisedAtMs(name)) this.promises.set(name, promise.sentAtMs);
  }

  /** A restarted agent has no promises yet. The grace keeps a Redis that was found taking writes from being fenced for that. */
  beginGrace({ nowMs }: Step): void {
    this.graceEndsAtMs = nowMs + this.state.timing.leaseMs;
  }

  /** The grace only keeps Redis unfenced, and never unfences it. */
  recompute(record: GroupRecord, isUnfenced: boolean): void {
    const endsAtMs = this.promisedUntilMs(record);
    this.lastEndsAtMs = isUnfenced ? Math.max(endsAtMs, this.graceEndsAtMs) : endsAtMs;
  }

  update(step: Step, record: GroupRecord, isUnfenced: boolean): 'held' | 'not held' {
    this.recompute(record, isUnfenced);
    if (!step.hasPassed(this.lastEndsAtMs)) {
      this.state.contact.onSeenServing(step.nowMs);
      this.lostAtMs = Infinity;
      return 'held';
    }
    if (step.hasPassed(this.epochSinceMs + this.state.timing.leaseMs)) {
      this.lostAtMs = Math.min(this.lostAtMs, step.nowMs);
    }
    return 'not held';
  }

  giveUp(): void {
    this.lastEndsAtMs = -Infinity;
  }

  private endUnder(record: GroupRecord, renewedAtMs: number, inherited: boolean): number {
    const { timing } = this.state;
    const voters = votersOf(record);
    if (voters.length === 0) return record.alone ? Infinity : renewedAtMs + timing.slowLeaseHeldMs;
    const newestFirst = voters.map((voter) => this.promisedAtMs(voter.name)).sort((a, b) => (a > b ? -1 : 1));
    // An earlier agent may have dropped any voter by a write that this one has not seen, so then all must promise.
    const needed = inherited ? voters.length : quorumOf(record);
    return (newestFirst[needed - 1] ?? -Infinity) + timing.leaseMs;
  }
}
