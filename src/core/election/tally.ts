import { isOnSlowLease, type ElectingRecord } from '../model/record.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { isExclusive, rank, type Ballot, type SealedMember } from './ranking.ts';

/** An election as this member sees it in one step. */
export interface ElectionTally {
  readonly record: ElectingRecord;
  /** When this member learned of the election. */
  readonly sinceMs: number;
  /** Of this member and of all that are in touch, sealed or not. */
  readonly ballots: readonly Ballot[];
  /** Best first. */
  readonly sealedMembers: readonly SealedMember[];
  /** This member, once it has sealed. */
  readonly own: SealedMember | undefined;
  /** The old primary is sure to take no more writes. */
  readonly isExclusive: boolean;
}

export function tallyOf(
  step: Step,
  { peers, timing }: Needs<'peers' | 'timing'>,
  record: ElectingRecord,
  ownBallot: Ballot,
  sinceMs: number,
): ElectionTally {
  const ballots = [ownBallot, ...record.members.flatMap(({ name }) => peers.current(name, record, step.nowMs) ?? [])];
  const sealedMembers = rank(record, ballots);
  const hasSlowLeaseEnded = (): boolean => isOnSlowLease(record) && step.hasPassed(sinceMs + timing.slowLeaseMs);
  return {
    record,
    sinceMs,
    ballots,
    sealedMembers,
    own: sealedMembers.find(({ ballot }) => ballot === ownBallot),
    isExclusive: isExclusive(record, ballots) || hasSlowLeaseEnded(),
  };
}

export function hasSealed({ sealedMembers }: ElectionTally, name: string | null): boolean {
  return sealedMembers.some(({ ballot }) => ballot.name === name);
}

/** More than half of the members have sealed. */
export function hasMajority({ record, sealedMembers }: ElectionTally): boolean {
  return sealedMembers.length * 2 > record.members.length;
}
