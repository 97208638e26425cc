import { compareStamps } from '../model/record.ts';
import { sameUsers } from '../model/redis.ts';
import type { Heartbeat, Report } from '../model/report.ts';

/** Whether two reports differ only in what can wait for the next beat, such as a later offset or promise. */
export function saysTheSame(a: Report, b: Report): boolean {
  return (
    compareStamps(a.stamp, b.stamp) === 0 &&
    a.unfit === b.unfit &&
    a.stopping === b.stopping &&
    a.suspects === b.suspects &&
    a.readable === b.readable &&
    a.sealed === b.sealed &&
    a.released === b.released &&
    a.restoring === b.restoring &&
    a.finalOffset?.runId === b.finalOffset?.runId &&
    sameRedis(a.redis, b.redis) &&
    sameHeartbeat(a.heartbeat, b.heartbeat)
  );
}

function sameRedis(a: Report['redis'], b: Report['redis']): boolean {
  if (!a || !b) return a === b;
  return (
    a.runId === b.runId && a.loading === b.loading && a.linked === b.linked && a.dataState.kind === b.dataState.kind
  );
}

function sameHeartbeat(a: Heartbeat | null, b: Heartbeat | null): boolean {
  if (!a || !b) return a === b;
  return (
    a.leased === b.leased &&
    a.writable === b.writable &&
    a.handingOver === b.handingOver &&
    a.awaits === b.awaits &&
    a.lineage === b.lineage &&
    sameUsers(a.admitted, b.admitted)
  );
}
