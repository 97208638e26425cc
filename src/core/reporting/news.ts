/** What is worth waking a peer for. The rest reaches it on the beat. */
import { compareStamps, entryOf, epochIn, type GroupRecord } from '../model/record.ts';
import { sameUsers } from '../model/redis.ts';
import type { Heartbeat, Report } from '../model/report.ts';

function sameHeartbeat(a: Heartbeat | null, b: Heartbeat | null): boolean {
  if (!a || !b) return a === b;
  const same = a.leased === b.leased && a.writable === b.writable && a.awaits === b.awaits && a.lineage === b.lineage;
  return same && a.handingOver === b.handingOver && sameUsers(a.admitted, b.admitted);
}

/** Whether two reports differ only in what nobody waits for: a later offset and promise. */
export function sameNews(a: Report, b: Report): boolean {
  return (
    compareStamps(a.stamp, b.stamp) === 0 &&
    sameHealth(a, b) &&
    sameService(a, b) &&
    a.sealed === b.sealed &&
    a.restoring === b.restoring &&
    a.released === b.released &&
    a.finalOffset?.runId === b.finalOffset?.runId &&
    a.redis?.dataState.kind === b.redis?.dataState.kind &&
    sameHeartbeat(a.heartbeat, b.heartbeat)
  );
}

function sameHealth(a: Report, b: Report): boolean {
  const same = a.unfit === b.unfit && a.stopping === b.stopping && a.suspects === b.suspects;
  return same && a.redis?.runId === b.redis?.runId;
}

/** What clients and operators ask any member about a replica. */
function sameService(a: Report, b: Report): boolean {
  return a.readable === b.readable && a.redis?.loading === b.redis?.loading && a.redis?.linked === b.redis?.linked;
}

export interface Listener {
  readonly name: string;
  /** The last report that it was sent. */
  readonly told: Report;
  /** Its own, if that came within T. */
  readonly said: Report | undefined;
}

/** Whether a peer would act on the difference between `report` and what it was last told. */
export function concerns({ name, told, said }: Listener, report: Report, record: GroupRecord): boolean {
  if (record.state === 'electing') {
    // A member without a Redis cannot win. One whose Redis has crashed says so if it has another.
    const hasCrashed = record.election.cause === 'crash' && record.primary?.name === name;
    const isOut = said && epochIn(said.stamp) === record.epoch ? said.redis === null : hasCrashed;
    return !isOut && !sameNews(told, report);
  }
  if (report.name === record.primary.name) {
    // A member without a Redis only tells its clients where the primary is.
    if (said?.redis !== null || entryOf(record, name)) return !sameNews(told, report);
    return (told.heartbeat?.writable ?? false) !== (report.heartbeat?.writable ?? false);
  }
  if (name === record.primary.name && report.redis) return !sameNews(told, report);
  if (!sameHealth(told, report) || (told.redis?.linked === true && !report.redis?.linked)) return true;
  // One whose Redis is gone hears this when it is back, and not in the middle of the failover.
  return said?.redis !== null && !sameService(told, report);
}
