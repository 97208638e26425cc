import type { Decision, Diagnosis } from '../io.ts';
import { hasReached } from '../model/position.ts';
import { memberOf, type GroupRecord } from '../model/record.ts';
import { mayBePrimary, type Report } from '../model/report.ts';
import { park, type Intent } from '../state/intent.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';

type ShutdownStage =
  /** The member plays its role. Once a stop is requested, it waits here for the group to let it go. */
  | { readonly kind: 'in group' }
  /** `hasLeft`: the group has a primary and no longer lists this member, so its data is not needed. */
  | { readonly kind: 'parking'; readonly sinceMs: number; readonly hasLeft: boolean }
  | { readonly kind: 'saving' }
  /** `isOnDisk`: the snapshot that was just saved, or the append-only file, has all of the data. */
  | { readonly kind: 'done'; readonly saved: boolean; readonly isOnDisk: boolean }
  | { readonly kind: 'exited' };

/** What a stopping member has to give up. A `primary` still has a handover to try, and an `outsider` has nothing. */
export type PlaceInGroup = 'primary' | 'member' | 'outsider';

/** The last steps of a stopping member: wait to be let go, park Redis, save the data if it may be needed, and exit. */
export class Shutdown {
  private stage: ShutdownStage = { kind: 'in group' };
  /** When this member was last primary. The wait to be let go starts no earlier, however long the handover took. */
  private wasPrimaryAtMs = -Infinity;
  private failure: Diagnosis | null = null;

  constructor(
    private readonly state: Needs<'options' | 'timing' | 'recordCache' | 'redis' | 'data' | 'peers' | 'stop'>,
  ) {}

  /** Set once the member has given up its role. It then takes the place of the role's intent. */
  get intent(): Intent | null {
    return this.stage.kind === 'in group' ? null : park('stopping');
  }

  get hasExited(): boolean {
    return this.stage.kind === 'exited';
  }

  onSaved(failure: string | null): void {
    if (this.stage.kind !== 'saving') return;
    this.stage = { kind: 'done', saved: failure === null, isOnDisk: failure === null };
    if (failure === null || this.state.redis.view?.appendOnly) return;
    this.failure = {
      cause: `${this.state.options.name} has stopped without saving its data, which no primary has taken over: ${failure}.`,
      remedy: 'Mend its disk. Writes since its last snapshot are lost, unless another member has them.',
    };
  }

  /** Ends a stopping member's role once the group has let it go, or once there is no point in waiting for that. */
  giveUpRoleWhenDue(step: Step, place: PlaceInGroup, roleSinceMs: number): void {
    const { options, timing, redis, recordCache, stop } = this.state;
    if (this.stage.kind !== 'in group' || !stop.isRequested) return;
    const { record } = recordCache;
    const hasLeft = record?.state === 'serving' && !memberOf(record, options.name);
    const leftBehind = record && place === 'member' ? this.membersLackingWrites(step, record) : [];
    const isFutile =
      this.canNobodyWin(step, record) || (leftBehind.length > 0 && step.hasPassed(stop.deadlines.servingMs));

    if (place === 'primary') this.wasPrimaryAtMs = step.nowMs;
    const waitingSinceMs = Math.max(stop.sinceMs, roleSinceMs, this.wasPrimaryAtMs);
    const lingerMs = record?.state === 'serving' ? stop.lingerMs : 0;
    const hasWaitedEnough = place !== 'primary' && step.hasPassed(waitingSinceMs + lingerMs + timing.stopPatienceMs);
    const isOutOfTime = step.hasPassed(stop.deadlines.finalMs);
    // A write that is on its way may be a claim, which would make this member primary after it has gone.
    const isWriting = recordCache.unsettledWrite !== null && recordCache.failure === null;
    const givesUp = hasWaitedEnough || place === 'outsider' || (isFutile && (redis.isParked || !redis.view));
    if (record && !hasLeft && !isOutOfTime && (isWriting || !givesUp)) return;

    this.stage = { kind: 'parking', sinceMs: step.nowMs, hasLeft };
    if (leftBehind.length === 0) return;
    this.failure = {
      cause: `${options.name} has stopped with the only copy of the last writes: ${leftBehind.join(' and ')} did not catch up in time.`,
      remedy:
        'Start it again on this data directory, before the others go on without those writes after absentTimeout.',
    };
  }

  /** Saves the data if that is needed, and gives the decision to exit once all is done. */
  finish(step: Step): Extract<Decision, { kind: 'exit' }> | null {
    const { redis, data, timing } = this.state;
    if (this.stage.kind === 'parking') {
      const { hasLeft, sinceMs } = this.stage;
      if (redis.isParked && !hasLeft && data.state.kind === 'proven') {
        this.stage = { kind: 'saving' };
        step.act({ kind: 'save', reason: 'saving the data, as no primary has taken it over' });
      } else if (redis.isParked || !redis.view || redis.view.loading || step.hasPassed(sinceMs + timing.timeoutMs)) {
        this.stage = { kind: 'done', saved: false, isOnDisk: redis.isParked && redis.view?.appendOnly === true };
      }
    }
    if (this.stage.kind !== 'done') return null;
    const { saved, isOnDisk } = this.stage;
    const runId = isOnDisk && redis.isParked ? data.markCleanStop() : null;
    const clean = runId === null ? null : { runId, appendOnly: redis.view?.appendOnly === true };
    this.stage = { kind: 'exited' };
    const reason = this.failure ? 'stopped, with writes at risk' : saved ? 'stopped, with the data saved' : 'stopped';
    return { kind: 'exit', saved, clean, failure: this.failure, reason };
  }

  /** An election is open, and no other member in touch may be primary. */
  private canNobodyWin({ nowMs }: Step, record: GroupRecord | null): boolean {
    if (record?.state !== 'electing') return false;
    return !record.members.flatMap(({ name }) => this.state.peers.recent(name, record, nowMs) ?? []).some(mayBePrimary);
  }

  /** The members that stay, if this one has resigned as their primary and none of them has all of its writes. */
  private membersLackingWrites({ nowMs }: Step, record: GroupRecord): string[] {
    const { options, peers } = this.state;
    if (!record.election?.final || record.primary?.name !== options.name || record.standby) return [];
    const staying = peers.staying(record, nowMs);
    const hasAllWrites = ({ redis }: Report): boolean =>
      redis?.dataState.kind === 'proven' && hasReached(redis.dataState.position, record.floor);
    return staying.some(hasAllWrites) ? [] : staying.map(({ name }) => name);
  }
}
