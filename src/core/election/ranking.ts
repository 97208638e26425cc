/** The rules of an election, as pure functions of the record and the members' reports. */
import { comparePositions, hasReached, type Position } from '../model/position.ts';
import { quorumOf, votersOf, type ElectingRecord, type RosterEntry } from '../model/record.ts';
import type { DataState, Report } from '../model/report.ts';
import { countTooOld } from '../model/server-versions.ts';
import { isWilling } from '../state/member-state.ts';

/** As much of a report as an election counts. */
export type Ballot = Pick<
  Report,
  'name' | 'priority' | 'unfit' | 'stopping' | 'redis' | 'sealed' | 'released' | 'finalOffset' | 'restoring'
>;

/** A sealed member. */
export interface Contender {
  readonly ballot: Ballot;
  readonly runId: string;
  readonly replId: string;
  readonly dataState: DataState;
  readonly complete: boolean;
}

/** Whether the old primary can no longer hold a lease from its voters. */
export function isExclusive(record: ElectingRecord, ballots: readonly Ballot[]): boolean {
  const released = (name: string): boolean => ballots.some((ballot) => ballot.name === name && ballot.released);
  if (record.election.exclusive || !record.primary || released(record.primary.name)) return true;
  const voters = votersOf(record);
  return voters.filter((voter) => released(voter.name)).length > voters.length - quorumOf(record);
}

/** Whether this data is sure to hold every confirmed write. */
export function isComplete(record: ElectingRecord, ballots: readonly Ballot[], dataState: DataState): boolean {
  const { primary, roster } = record;
  if (!primary) return true;
  // A standby has confirmed nothing, so it needs no witnesses.
  if (record.standby) return hasReached(dataState.position, record.floor);
  // Blank data is complete only for a group that has never been anything but blank.
  if (dataState.kind !== 'proven' && dataState.kind !== 'blank') return false;
  if (!hasReached(dataState.position, record.floor)) return false;
  if (record.election.final) return true;

  // What a Redis acknowledged in earlier epochs is below the floor, or was never confirmed.
  const covers = (reached: Position): boolean =>
    reached.epoch < primary.epoch || hasReached(dataState.position, reached);
  const vouches = ({ name, runId }: Pick<RosterEntry, 'name' | 'runId'>): boolean =>
    ballots.some(
      (ballot) => ballot.name === name && ballot.finalOffset?.runId === runId && covers(ballot.finalOffset.reached),
    );
  // A confirmed write is on q of the roster, so it is on one of any set that leaves out fewer than q.
  return vouches(primary) || roster.filter(vouches).length > roster.length - quorumOf(record);
}

/** The sealed members, best first. */
export function rank(record: ElectingRecord, ballots: readonly Ballot[]): Contender[] {
  const contenders = ballots.flatMap((ballot): Contender[] => {
    if (!ballot.sealed || !ballot.redis) return [];
    const { runId, replId, dataState } = ballot.redis;
    return [{ ballot, runId, replId, dataState, complete: isComplete(record, ballots, dataState) }];
  });
  const histories = new Set(contenders.filter(({ dataState }) => dataState.keys > 0).map(({ replId }) => replId));
  const byData = (a: Contender, b: Contender): number => {
    if (record.primary) {
      // With a final floor, whatever lies beyond it is only pings.
      if (record.election.final && a.complete) return 0;
      return worth(b.dataState) - worth(a.dataState) || comparePositions(b.dataState.position, a.dataState.position);
    }
    // Founders' offsets can be compared only within one history.
    const byOffset = histories.size === 1 ? b.dataState.position.offset - a.dataState.position.offset : 0;
    return byOffset || b.dataState.keys - a.dataState.keys;
  };
  const prefer = (a: Contender, b: Contender, test: (contender: Contender) => boolean): number => {
    return Number(test(b)) - Number(test(a));
  };
  // All members must rank alike, so versions count only if each agent knows of them.
  const staying = contenders.filter(({ ballot }) => !ballot.stopping).map(({ ballot }) => ballot.redis?.server);
  const servers = contenders.every(({ ballot }) => ballot.redis?.server) ? staying : [];
  const leavesBehind = ({ ballot }: Contender): number => countTooOld(servers, ballot.redis?.server);
  const byFitness = (a: Contender, b: Contender): number =>
    prefer(a, b, ({ ballot }) => isWilling(ballot)) ||
    prefer(a, b, ({ ballot }) => ballot.name === record.election.target) ||
    prefer(a, b, ({ ballot }) => ballot.unfit === null) ||
    leavesBehind(a) - leavesBehind(b);
  return contenders.sort(
    (a, b) =>
      prefer(a, b, ({ complete }) => complete) ||
      // Where nothing confirmed is at stake, a member that can stay primary goes before one with a little more.
      (a.complete && record.primary ? byFitness(a, b) : 0) ||
      byData(a, b) ||
      prefer(a, b, ({ dataState }) => dataState.kind === 'proven') ||
      byFitness(a, b) ||
      b.ballot.priority - a.ballot.priority ||
      (a.ballot.name < b.ballot.name ? -1 : 1),
  );
}

function worth({ kind }: DataState): number {
  return kind === 'blank' ? 0 : kind === 'foreign' ? 1 : 2;
}

/** The winner's roster. Those that can go on by partial resync are voters at once. */
export function rosterFor(winner: Contender, contenders: readonly Contender[]): RosterEntry[] {
  return contenders.flatMap(({ ballot, runId, replId, dataState }): RosterEntry[] => {
    const continues = replId === winner.replId && dataState.position.offset <= winner.dataState.position.offset;
    if (ballot === winner.ballot || ballot.stopping || (dataState.kind === 'foreign' && !continues)) return [];
    // A hinted position can lie beyond what the winner really holds.
    const contained = continues && dataState.kind === 'proven' && winner.dataState.kind !== 'hinted';
    return [{ name: ballot.name, runId, standing: contained ? 'voter' : 'learner' }];
  });
}
