import { forceAdvice, forceCommand, mayBeBlank } from '../model/forcing.ts';
import { mayBePrimary } from '../model/report.ts';
import type { Trouble } from '../model/status.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { restoringTrouble } from './restore.ts';
import { hasMajority, hasSealed, type ElectionTally } from './tally.ts';

/** Why no member may claim the election yet, with what a person could do about it (P6). Null if the best may claim. */
export function obstacleOf(
  step: Step,
  { options, peers }: Needs<'options' | 'peers'>,
  tally: ElectionTally,
): Trouble | null {
  const { record, ballots, sealedMembers } = tally;
  const [best] = sealedMembers;
  const absent = record.members.map(({ name }) => name).filter((name) => !hasSealed(tally, name));
  const { force, waiting, noQuorum, wouldLose } = troublesFor(tally, absent);
  const hasTooFew = sealedMembers.length < options.bootstrapExpect;

  const restorer = ballots.find((ballot) => ballot.restoring);
  if (restorer) return restoringTrouble(restorer.name);
  if (!tally.isExclusive) return noQuorum(`to be sure that ${record.primary?.name} has stopped`);
  const isAnyLoading = ballots.some((ballot) => ballot.redis?.loading);
  if (!best || (isAnyLoading && !(best.isComplete && record.primary))) {
    const remedy = 'Let it load. If it does not answer, see its log.';
    // With no other member to go on with, there is nothing to say about forcing.
    return waiting('Redis is loading or down', best ? `${remedy} ${force('To go on without it')}` : remedy);
  }
  if (!record.primary && hasTooFew) {
    const why = `${sealedMembers.length} of the ${options.bootstrapExpect} members that a new group waits for are here`;
    return waiting(why, 'Start the other members, or lower AUTOPILOT_BOOTSTRAP_EXPECT and restart these.');
  }
  // A member that may not be primary can win in order to pass its data on, but then another must be able to take it.
  const hasTaker = sealedMembers.some(({ ballot, dataState }) => mayBePrimary(ballot) && dataState.kind !== 'foreign');
  if (!hasTaker && !mayBePrimary(best.ballot)) {
    const reason =
      'No member in reach may be primary: each has a priority or replica-priority of 0, is in maintenance or is stopping.';
    const remedy = `Start a member with a priority above 0, or take one out of maintenance. ${force('To use one of these all the same')}`;
    return { code: 'no-candidate', reason, remedy };
  }
  if (!record.primary) return null;

  if (record.restored && !hasMajority(tally))
    return noQuorum('to be sure that the store, which has lost data, names the right primary');
  if ((record.restored || !best.isComplete) && (absent.length > 0 || hasTooFew)) {
    // A stopping member may take long to save its data, so its absence counts only from its last report.
    const stoppedAtMs = absent.map((name) => peers.last(name)).map((last) => (last?.report.stopping ? last.atMs : 0));
    if (!step.hasPassed(Math.max(tally.sinceMs, ...stoppedAtMs) + options.absentTimeoutMs)) {
      return waiting('they may hold newer data', `Bring them back. ${force('To go on without them')}`);
    }
  }
  // A standby loses nothing either way, since its source has all the data.
  if (best.isComplete || record.standby) return null;

  // From here on the failover would be lossy.
  if (options.strict) return wouldLose('strict mode is on');
  if (sealedMembers.length * 2 < record.members.length) return noQuorum('for a failover that may lose writes');
  if (best.dataState.kind === 'foreign') {
    const { name } = best.ballot;
    const reason = `Only ${name} holds keys, and they did not come from this group.`;
    return { code: 'foreign-data', reason, remedy: `To make them the group's data: ${forceCommand(name)}` };
  }
  return mayBeBlank(best.dataState) && absent.length > 0 ? wouldLose('no member in reach has any data') : null;
}

interface ElectionTroubles {
  /** The advice to force a failover to the best member in reach. */
  force(lead: string): string;
  waiting(why: string, remedy: string): Trouble;
  noQuorum(why: string): Trouble;
  wouldLose(why: string): Trouble;
}

function troublesFor({ sealedMembers }: ElectionTally, absent: readonly string[]): ElectionTroubles {
  const missing = absent.join(', ') || 'more members';
  const withData = sealedMembers.filter(({ dataState }) => !mayBeBlank(dataState));
  const staying = withData.find(({ ballot, dataState }) => !ballot.stopping && dataState.kind !== 'foreign');
  const target = (staying ?? withData[0])?.ballot.name;
  const force = (lead: string): string => forceAdvice(lead, target);
  return {
    force,
    waiting: (why, remedy) => ({
      code: 'awaiting-members',
      reason: `The election waits for ${missing}: ${why}.`,
      remedy,
    }),
    noQuorum: (why) => ({
      code: 'no-quorum',
      reason: `Too few members are in reach ${why}.`,
      remedy: `Bring back ${missing}. ${force('If they are gone for good')}`,
    }),
    wouldLose: (why) => ({
      code: 'would-lose-data',
      reason: `A failover could lose confirmed writes, and ${why}.`,
      remedy: `Bring back a member that has the data. ${force('To accept the loss')}`,
    }),
  };
}
