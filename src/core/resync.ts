/** The steps by which data with a flaw comes to be synced in full. */
import type { Situation, Stance } from './situation.ts';
import type { SyncBackoff } from './sync-backoff.ts';
import type { Turn } from './turn.ts';

/** The stance that gives Redis a new replication id. Null once it has one, or if its data has no flaw. */
export function renewId(turn: Turn, { data, redis, timing }: Situation, backoff: SyncBackoff): Stance | null {
  if (!data.needsNewId) return null;
  const isAsked = redis.posture?.kind === 'parked' && redis.posture.newId === true;
  if (!isAsked || !redis.parked || redis.refusal !== null) {
    return { posture: { kind: 'parked', newId: true }, reason: 'taking a new replication id, so as to sync in full' };
  }
  data.onNewId();
  backoff.onForcedSync(turn, timing);
  return null;
}

/** `obstacle`: why a full sync would not help, and what would. */
export function reportFlaw(turn: Turn, { data, options }: Situation, obstacle: string | null): void {
  if (!data.flaw) return;
  const reason = `The Redis of ${options.name} ${data.flaw.why}, so its data differs from the group's.`;
  const usual =
    "It syncs in full by itself. If this comes back, compare its version, modules and databases with its primary's.";
  turn.trouble('diverged', reason, obstacle ?? usual);
}
