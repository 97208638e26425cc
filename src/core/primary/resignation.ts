/** How a primary gives up its epoch: it parks Redis, and then opens an election. */
import type { Position } from '../model/position.ts';
import type { Cause, ServingRecord } from '../model/record.ts';
import { describeOpening } from '../model/role-change.ts';
import { opened, renewed } from '../model/transitions.ts';
import { withDivergenceNoted } from '../recovery/full-sync.ts';
import { park, type Intent } from '../state/intent.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { withStandbyBegun } from './standby-demotion.ts';
import { withStandbyEnded } from './standby-promotion.ts';

export interface Resignation {
  readonly cause: Cause;
  readonly reason: string;
  /** The member that should win the election. */
  readonly target: string | null;
  /** The last write before a pause or a fence. It is the last of all only if Redis is seen parked by `validUntilMs`. */
  readonly lastWrite: { readonly position: Position; readonly validUntilMs: number } | null;
}

/** A resignation, if the primary's Redis has crashed, restarted, hung or been tampered with. */
export function redisFailure(
  step: Step,
  { redis, data, stop, options, timing }: Needs<'redis' | 'data' | 'stop' | 'options' | 'timing'>,
  record: ServingRecord,
  mayPromote: boolean,
): Resignation | null {
  const because = (cause: Cause, what: string): Resignation => {
    return { cause, reason: `the Redis of ${options.name} ${what}`, target: null, lastWrite: null };
  };
  const { view } = redis;
  if (redis.downReason !== null) return because('crash', `is down (${redis.downReason})`);
  if (view && view.runId !== record.primary.runId) return because('crash', 'has restarted');

  // A replica is also what Redis is just before its promotion, and all the time in a standby.
  const isReplica = view?.role === 'replica' && !record.standby;
  if (record.paused) return isReplica && stop.isRequested ? because('stop', 'is stopping') : null;
  if (isReplica && !mayPromote) return because('crash', 'is no longer a primary');
  const hasOtherData = data.furthest.epoch === record.epoch && data.state.position.epoch !== record.epoch;
  if (isReplica && hasOtherData) return because('crash', 'was made to load other data');

  // A script is killed at the busy timeout. The extra time lets that work, which avoids a failover.
  const patienceMs = options.busyTimeoutMs + (redis.failure === 'busy' ? timing.overdueMs : 0);
  if (redis.isLockedOut || !redis.isSilentFor(step, patienceMs)) return null;
  const symptom = redis.failure === 'busy' ? 'has run a script' : 'has not answered';
  return because('unresponsive', `${symptom} for ${options.busyTimeoutMs} ms`);
}

/** Call it in each step until the record has moved on. */
export function resign(
  step: Step,
  state: Needs<'redis' | 'data' | 'recordCache' | 'requests' | 'source' | 'options'>,
  record: ServingRecord,
  { cause, reason, target, lastWrite }: Resignation,
): Intent {
  const { redis, data, recordCache, requests, options } = state;
  const intent = park(`resigning: ${reason}`);
  // The election tells the others that this primary has stopped, so a Redis that answers must be parked first.
  const isSameRedis = redis.view?.runId === record.primary.runId;
  if (isSameRedis && !redis.isParked && !redis.isSilentFor(step, options.busyTimeoutMs)) return intent;
  const isPlanned = cause !== 'crash' && cause !== 'unresponsive';
  if (record.paused && !isPlanned && !requests.active) return intent;

  const hasAllWrites = data.state.kind === 'proven' && data.state.position.epoch === record.epoch;
  const final = isSameRedis && redis.isParked && hasAllWrites && cause !== 'unreachable';
  // Pings to the replicas move the offset during a pause too. The successor needs the last write, and not those.
  const isLastOfAll = lastWrite !== null && step.nowMs < lastWrite.validUntilMs;
  const finalPosition = isLastOfAll ? lastWrite.position : data.state.position;
  let basis = record;
  if (cause === 'promote' && isSameRedis) basis = withStandbyEnded(record, state);
  // The source has only what came before the pause, and a standby would drop any later write.
  if (cause === 'demote' && final && isLastOfAll) basis = withStandbyBegun(record);
  const isCalledOff = (cause === 'promote' || cause === 'demote') && basis.standby === record.standby;
  const recordedReason = isCalledOff ? `a ${cause} was called off at the last moment` : reason;
  const next = opened(
    { ...withDivergenceNoted(basis, state), floor: final ? finalPosition : record.floor },
    { cause, reason: recordedReason, target, final, exclusive: true },
  );
  const opening = describeOpening(next.epoch, recordedReason);
  recordCache.propose(step, 'open-election', renewed(next, options.incarnation), opening);
  return intent;
}
