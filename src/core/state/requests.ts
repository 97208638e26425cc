import type { GroupRecord } from '../model/record.ts';
import type { Situation } from './member-state.ts';
import { answered } from '../model/transitions.ts';
import type { Turn } from './step.ts';

const EXPIRY_TIMEOUTS = 10;

/** Keeps a command whose sender has gone away from being carried out a day later. */
export class Requests {
  private seen: { readonly id: string; readonly atMs: number } | null = null;
  private watching = false;

  upkeep(turn: Turn, self: Situation, record: GroupRecord, mayAnswer: boolean): void {
    const { request } = record;
    if (request?.id !== this.seen?.id) {
      // One that was there before this agent started may be of any age.
      this.seen = request && { id: request.id, atMs: turn.nowMs };
      self.request = request && this.watching ? { ...request, seenAtMs: turn.nowMs } : null;
    }
    this.watching = self.ledger.confirmed;
    const restoring = (name: string): boolean => self.peers.recent(name, record, turn.nowMs)?.restoring === true;
    const underWay =
      request?.kind === 'restore' && (self.restoration.loading || self.setAside.pending || restoring(request.to ?? ''));
    if (underWay) this.seen = { id: request.id, atMs: turn.nowMs };
    if (!request || !this.seen || !turn.passed(this.seen.atMs + EXPIRY_TIMEOUTS * self.timing.timeoutMs)) return;
    self.request = null;
    if (!mayAnswer) return;
    const reason = `${request.to ?? 'the primary'} did not take the request up in time`;
    self.ledger.propose(turn, answered(record, false, reason), `dropping a ${request.kind}: ${reason}`);
  }
}
