/** The steps by which data with a flaw comes to be synced in full. */
import type { GroupRecord } from '../model/record.ts';
import type { Situation, Stance } from '../state/member-state.ts';
import type { SyncBackoff } from '../state/sync-backoff.ts';
import type { Turn } from '../state/step.ts';

/** For a member whose parked Redis is or was the primary: others may share its offsets, and not its data. */
export function withFlawNoted<R extends GroupRecord>(record: R, { data, redis: { view } }: Situation): R {
  return data.flaw && view ? { ...record, distrusted: { replId: view.replId, offset: view.offset } } : record;
}

/** To be called before Redis attaches anywhere, since a partial resync would take it past the distrusted offset. */
export function checkTrust({ distrusted }: GroupRecord, { data, redis: { view } }: Situation): void {
  if (data.needsNewId || !view || view.replId !== distrusted?.replId || view.offset > distrusted.offset) return;
  data.distrust('shares its history with a primary that had skipped a write');
}

/** The stance that gives Redis a new replication id. Null once it has one, or if its data has no flaw. */
export function renewId(turn: Turn, { data, redis, timing }: Situation, backoff: SyncBackoff): Stance | null {
  if (!data.needsNewId) return null;
  const isAsked = redis.desired?.kind === 'parked' && redis.desired.newId === true;
  if (!isAsked || !redis.parked || redis.refusal !== null) {
    return { desired: { kind: 'parked', newId: true }, reason: 'taking a new replication id, so as to sync in full' };
  }
  data.onNewId();
  backoff.onForcedSync(turn, timing);
  return null;
}

/** `obstacle`: why a full sync would not help, and what would. */
export function reportFlaw(turn: Turn, { data, options }: Situation, obstacle: string | null): void {
  if (!data.flaw) return;
  const reason = `The Redis of ${options.name} ${data.flaw.why}, so its data may differ from the group's.`;
  const usual =
    "It syncs in full by itself. If this comes back, compare its version, modules and databases with its primary's.";
  turn.trouble('diverged', reason, obstacle ?? usual);
}
