import { entryOf, type ElectingRecord } from '../model/record.ts';
import { NO_USER } from '../model/redis.ts';
import type { Needs } from '../state/member-state.ts';
import { redisReport } from '../state/redis-report.ts';
import type { Step } from '../state/step.ts';
import type { Ballot } from './ranking.ts';

/** What this member can say for certain in an election. */
export function ownBallot(
  step: Step,
  state: Needs<'options' | 'timing' | 'redis' | 'data' | 'contact' | 'fitness' | 'stop'>,
  record: ElectingRecord,
): Ballot {
  const { options, timing, redis, data, contact, fitness, stop } = state;
  const { name } = options;
  const sealed = redis.isParked;
  // A loading Redis cannot be parked. It can only lose its ACL user, so that it cannot connect to the primary again.
  const view = redis.desired?.kind === 'parked' ? redis.settledView : null;
  const isLoadingDetached = view?.loading === true && view.user === NO_USER;

  const wasPrimary = record.primary?.name === name;
  const isOutOfService = sealed || isLoadingDetached || redis.downReason !== null;
  const released = isOutOfService && (wasPrimary || step.hasPassed(contact.promisedAtMs + timing.timeoutMs));

  // A Redis that is loading its first sync of the epoch has acknowledged nothing yet, but will if the old primary still
  // runs. So its offset is final only if that primary is known to have stopped.
  const { exclusive, cause } = record.election;
  const isPrimaryGone = exclusive && cause !== 'silence' && cause !== 'unresponsive';
  const neverAcknowledged = isLoadingDetached && isPrimaryGone && data.furthest.epoch < (record.primary?.epoch ?? 0);
  const recordedRunId = wasPrimary ? record.primary?.runId : entryOf(record, name)?.runId;
  const finalOffset =
    recordedRunId === undefined ? null : data.finalOffsetOf(recordedRunId, sealed || neverAcknowledged);

  return {
    name,
    priority: fitness.priority,
    unfit: fitness.unfitReason,
    stopping: stop.isRequested,
    redis: redisReport(step, state),
    sealed,
    released,
    finalOffset,
  };
}
