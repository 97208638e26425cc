import type { GroupRecord, Request } from '../model/record.ts';
import { answered } from '../model/transitions.ts';
import type { Needs } from './member-state.ts';
import type { Step } from './step.ts';

export type ActiveRequest = Request & { readonly seenAtMs: number };

/** Follows the request in the record. One whose sender has gone away expires, so that it is not carried out a day later. */
export class Requests {
  private request: ActiveRequest | null = null;
  /** The request in the record, and when its time to expire began. */
  private seen: { readonly id: string; readonly atMs: number } | null = null;
  private hasSeenStore = false;

  constructor(private readonly state: Needs<'recordCache' | 'peers' | 'timing'>) {}

  /** The record's request, if it is recent enough to act on. */
  get active(): ActiveRequest | null {
    return this.request;
  }

  update(step: Step, record: GroupRecord, member: { isListed: boolean; isRestoring: boolean }): void {
    const { recordCache, peers, timing } = this.state;
    const { request } = record;
    if (request?.id !== this.seen?.id) {
      this.seen = request && { id: request.id, atMs: step.nowMs };
      // A request that was in the record before this agent started may be of any age, so it is only left to expire.
      this.request = request && this.hasSeenStore ? { ...request, seenAtMs: step.nowMs } : null;
    }
    this.hasSeenStore = recordCache.hasReadStore;
    if (!request || !this.seen) return;

    // A restore may take any time, and does not expire while a member works on it.
    const isRestoring = member.isRestoring || peers.recent(request.to ?? '', record, step.nowMs)?.restoring === true;
    if (request.kind === 'restore' && isRestoring) this.seen = { id: request.id, atMs: step.nowMs };
    if (!step.hasPassed(this.seen.atMs + timing.requestExpiryMs)) return;
    this.request = null;
    if (!member.isListed) return;
    const reason = `${request.to ?? 'the primary'} did not take the request up in time`;
    recordCache.propose(step, 'answer', answered(record, false, reason), `dropping a ${request.kind}: ${reason}`);
  }
}
