import { hasReached } from '../model/position.ts';
import { votersOf, type RosterEntry, type ServingRecord } from '../model/record.ts';
import type { RedisView } from '../model/redis.ts';
import { mayBePrimary, type Report } from '../model/report.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { attachedReplicaOf, isLate } from './backstop.ts';
import type { Resignation } from './resignation.ts';

/**
 * When no voter's Redis acknowledges, the primary asks the voters to try its Redis port, and resigns if none can connect.
 * No data can pass a blocked port, so that is a failover and not a handover: unconfirmed writes stay behind.
 */
export function checkOwnPort(
  step: Step,
  { options, peers, timing, stop, portChecks }: Needs<'options' | 'peers' | 'timing' | 'stop' | 'portChecks'>,
  record: ServingRecord,
  view: RedisView,
  primarySinceMs: number,
): Resignation | null {
  const voters = votersOf(record);
  const acknowledges = (voter: RosterEntry): boolean => {
    const replica = attachedReplicaOf(voter, record, view);
    return replica !== undefined && !isLate(replica, timing);
  };
  if (record.paused || stop.isRequested || voters.length === 0 || voters.some(acknowledges)) return null;
  const isRepeat = record.history.at(-1)?.cause === 'unreachable';
  if (!step.hasPassed(primarySinceMs + (isRepeat ? timing.blockedPortAgainMs : timing.heartbeatMs))) return null;

  portChecks.askForCheck(step);
  if (voters.some(({ name }) => portChecks.isOwnPortOpenTo(name, record, step.nowMs) !== false)) return null;
  const successor = voters.find(({ name }) => couldWin(peers.current(name, record, step.nowMs), record));
  if (!successor) return null;
  portChecks.onOwnPortBlocked();
  const reason = `no replica can connect to the Redis port of ${options.name}`;
  return { cause: 'unreachable', reason, target: successor.name, lastWrite: null };
}

function couldWin(report: Report | undefined, { floor }: ServingRecord): boolean {
  if (!report?.redis || report.unfit !== null || !mayBePrimary(report)) return false;
  return report.redis.dataState.kind === 'proven' && hasReached(report.redis.dataState.position, floor);
}
