/** Who may win an election, and who is best. These are pure functions, so members with the same ballots agree. */
import { comparePositions, hasReached, type Position } from '../model/position.ts';
import { quorumOf, votersOf, type ElectingRecord, type RosterEntry } from '../model/record.ts';
import { mayBePrimary, type DataState, type Report } from '../model/report.ts';
import { countTooOld } from '../model/server-versions.ts';

/** The fields of a member's report that an election goes by. */
export type Ballot = Pick<
  Report,
  'name' | 'priority' | 'unfit' | 'stopping' | 'redis' | 'sealed' | 'released' | 'finalOffset' | 'restoring'
>;

/** A member that has sealed. */
export interface SealedMember {
  readonly ballot: Ballot;
  readonly runId: string;
  readonly replId: string;
  readonly dataState: DataState;
  /** Its data is sure to hold every confirmed write. */
  readonly isComplete: boolean;
}

/** P1: whether the ballots show that the old primary has stopped, or can no longer hold a lease from its voters. */
export function isExclusive(record: ElectingRecord, ballots: readonly Ballot[]): boolean {
  const hasReleased = (name: string): boolean => ballots.some((ballot) => ballot.name === name && ballot.released);
  if (record.election.exclusive || !record.primary || hasReleased(record.primary.name)) return true;
  const voters = votersOf(record);
  return voters.filter((voter) => hasReleased(voter.name)).length > voters.length - quorumOf(record);
}

/** P2: whether this data is sure to hold every confirmed write. */
export function isComplete(record: ElectingRecord, ballots: readonly Ballot[], dataState: DataState): boolean {
  const { primary, roster } = record;
  if (!primary) return true;
  // A standby has confirmed no write, so the floor is all that counts.
  if (record.standby) return hasReached(dataState.position, record.floor);
  // Blank data passes the checks below only in a group that has never had any.
  if (dataState.kind !== 'proven' && dataState.kind !== 'blank') return false;
  if (!hasReached(dataState.position, record.floor)) return false;
  if (record.election.final) return true;

  // What a Redis acknowledged in earlier epochs is below the floor, or was never confirmed.
  const includes = (reached: Position): boolean =>
    reached.epoch < primary.epoch || hasReached(dataState.position, reached);
  const hasAllOf = ({ name, runId }: Pick<RosterEntry, 'name' | 'runId'>): boolean =>
    ballots.some(
      ({ name: sender, finalOffset }) =>
        sender === name && finalOffset?.runId === runId && includes(finalOffset.reached),
    );
  // A confirmed write is on q entries of the roster. So any set that leaves out fewer than q has it on one of them.
  return hasAllOf(primary) || roster.filter(hasAllOf).length > roster.length - quorumOf(record);
}

/** The members that have sealed, best first. */
export function rank(record: ElectingRecord, ballots: readonly Ballot[]): SealedMember[] {
  const sealedMembers = ballots.flatMap((ballot): SealedMember[] => {
    if (!ballot.sealed || !ballot.redis) return [];
    const { runId, replId, dataState } = ballot.redis;
    return [{ ballot, runId, replId, dataState, isComplete: isComplete(record, ballots, dataState) }];
  });
  const byData = dataOrder(record, sealedMembers);
  const byFitness = fitnessOrder(record, sealedMembers);
  return sealedMembers.sort(
    (a, b) =>
      prefer(a, b, (member) => member.isComplete) ||
      // Between complete members no confirmed write is at stake, so the fitter goes before one with a little more data.
      (a.isComplete && record.primary ? byFitness(a, b) : 0) ||
      byData(a, b) ||
      prefer(a, b, ({ dataState }) => dataState.kind === 'proven') ||
      byFitness(a, b) ||
      b.ballot.priority - a.ballot.priority ||
      (a.ballot.name < b.ballot.name ? -1 : 1),
  );
}

/** The winner's roster. Members that can go on by partial resync are voters at once. */
export function rosterFor(winner: SealedMember, sealedMembers: readonly SealedMember[]): RosterEntry[] {
  return sealedMembers.flatMap(({ ballot, runId, replId, dataState }): RosterEntry[] => {
    const canResume = replId === winner.replId && dataState.position.offset <= winner.dataState.position.offset;
    if (ballot === winner.ballot || ballot.stopping || (dataState.kind === 'foreign' && !canResume)) return [];
    // A winner whose position is only hinted may really hold less than this member.
    const winnerHasItsData = canResume && dataState.kind === 'proven' && winner.dataState.kind !== 'hinted';
    return [{ name: ballot.name, runId, standing: winnerHasItsData ? 'voter' : 'learner' }];
  });
}

type Comparison = (a: SealedMember, b: SealedMember) => number;

const WORTH: Readonly<Record<DataState['kind'], number>> = { blank: 0, foreign: 1, hinted: 2, proven: 2 };

function dataOrder(record: ElectingRecord, sealedMembers: readonly SealedMember[]): Comparison {
  if (!record.primary) {
    // The offsets of a new group's members can be compared only if their data has one replication id.
    const replIds = new Set(sealedMembers.filter(({ dataState }) => dataState.keys > 0).map(({ replId }) => replId));
    return ({ dataState: a }, { dataState: b }) =>
      (replIds.size === 1 ? b.position.offset - a.position.offset : 0) || b.keys - a.keys;
  }
  return ({ dataState: a, isComplete }, { dataState: b }) => {
    // A final floor is the old primary's last write, so whatever lies beyond it is only pings.
    if (record.election.final && isComplete) return 0;
    return WORTH[b.kind] - WORTH[a.kind] || comparePositions(b.position, a.position);
  };
}

function fitnessOrder(record: ElectingRecord, sealedMembers: readonly SealedMember[]): Comparison {
  // All members must rank alike. An agent of the first release ignores servers, so they count only if every ballot names one.
  const staying = sealedMembers.filter(({ ballot }) => !ballot.stopping).map(({ ballot }) => ballot.redis?.server);
  const servers = sealedMembers.every(({ ballot }) => ballot.redis?.server) ? staying : [];
  const countLeftBehind = ({ ballot }: SealedMember): number => countTooOld(servers, ballot.redis?.server);
  return (a, b) =>
    prefer(a, b, ({ ballot }) => mayBePrimary(ballot)) ||
    prefer(a, b, ({ ballot }) => ballot.name === record.election.target) ||
    prefer(a, b, ({ ballot }) => ballot.unfit === null) ||
    countLeftBehind(a) - countLeftBehind(b);
}

/** Puts the member that passes the test first. */
function prefer(a: SealedMember, b: SealedMember, test: (member: SealedMember) => boolean): number {
  return Number(test(b)) - Number(test(a));
}
