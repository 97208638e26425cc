/** Which replica a primary could hand over to. */
import { memberOf, votersOf, type ServingRecord } from '../model/record.ts';
import { mayBePrimary, type Report } from '../model/report.ts';
import { countTooOld } from '../model/server-versions.ts';
import type { Needs } from '../state/member-state.ts';

/** The reports of the voters that could take over now, best first. */
export function successorsOf(
  { peers, redis, stop, timing }: Needs<'peers' | 'redis' | 'stop' | 'timing'>,
  record: ServingRecord,
  nowMs: number,
): Report[] {
  const reports = votersOf(record).flatMap((voter) => {
    const report = peers.current(voter.name, record, nowMs);
    return report?.redis?.runId === voter.runId && report.redis.linked && mayBePrimary(report) ? [report] : [];
  });
  const isOverdue = ({ name }: Report): boolean => nowMs - (peers.last(name)?.atMs ?? -Infinity) > timing.overdueMs;
  // A stopping primary's own server does not count: if servers are being upgraded, it comes back with the new one.
  const ownServer = stop.isRequested ? [] : [redis.view?.server];
  const servers = [...ownServer, ...reports.map((report) => report.redis?.server)];
  const countLeftBehind = (report: Report): number => countTooOld(servers, report.redis?.server);
  return reports.toSorted(
    (a, b) =>
      Number(isOverdue(a)) - Number(isOverdue(b)) ||
      Number(a.unfit !== null) - Number(b.unfit !== null) ||
      countLeftBehind(a) - countLeftBehind(b) ||
      b.priority - a.priority ||
      // In a rolling restart, the member that was admitted last has been restarted already, and will stay.
      (stop.isRequested ? reports.indexOf(b) - reports.indexOf(a) : 0) ||
      (a.redis?.lagBytes ?? 0) - (b.redis?.lagBytes ?? 0) ||
      (a.name < b.name ? -1 : 1),
  );
}

/** Whether the named member, or any if null, is on the roster and could take over once it has caught up. */
export function hasFutureSuccessor(
  { peers }: Needs<'peers'>,
  record: ServingRecord,
  name: string | null,
  nowMs: number,
): boolean {
  return record.roster.some((entry) => {
    const report = peers.recent(entry.name, record, nowMs);
    return (name === null || name === entry.name) && report?.redis?.runId === entry.runId && mayBePrimary(report);
  });
}

/** For the answer to a switchover that found no successor. */
export function whyNoSuccessor(
  { peers }: Needs<'peers'>,
  record: ServingRecord,
  name: string | null,
  nowMs: number,
): string {
  if (name === null) return 'no replica is caught up and willing to be primary';
  if (!memberOf(record, name)) return `${name} is not a member`;
  const report = peers.recent(name, record, nowMs);
  if (!report) return `${name} does not answer`;
  if (report.stopping) return `${name} is stopping`;
  return report.priority === 0 ? `${name} has priority 0 or is in maintenance` : `${name} has not caught up`;
}
