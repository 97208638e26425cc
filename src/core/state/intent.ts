import type { DesiredRedisState } from '../model/redis.ts';
import type { FinalOffset, Heartbeat, Report } from '../model/report.ts';
import type { Needs } from './member-state.ts';
import type { Step } from './step.ts';

/**
 * What a role decides in one step: the state that Redis should be in, and what to tell the peers. `Member` then steers
 * Redis and sends the report. The optional fields are explained in `Report`.
 *
 * That is not all that a role does. It writes the record with `recordCache.propose`, and asks for anything else with
 * `step.act`.
 */
export interface Intent {
  /** Null leaves Redis as it is. */
  readonly desired: DesiredRedisState | null;
  /** For the log and the status. */
  readonly reason: string;

  // From the primary
  readonly heartbeat?: Heartbeat;

  // From a replica
  readonly promise?: Report['promise'];
  readonly suspects?: boolean;
  readonly readable?: boolean;
  readonly linked?: boolean;
  readonly lagBytes?: number | null;
  /** The offset that the primary waits for, once this replica has reached it. */
  readonly reachedOffset?: number | null;

  // From a candidate
  readonly sealed?: boolean;
  readonly released?: boolean;
  readonly finalOffset?: FinalOffset | null;
  readonly restoring?: boolean;
}

export const PARKED: DesiredRedisState = { kind: 'parked' };

export function park(reason: string): Intent {
  return { desired: PARKED, reason };
}

export function leaveAsItIs(reason: string): Intent {
  return { desired: null, reason };
}

/** Until the record is known. A Redis that was found running may be the primary, so it is not parked at once. */
export function waitForRecord(step: Step, state: Needs<'recordCache' | 'startedAtMs' | 'timing'>): Intent {
  const isReading = !state.recordCache.hasReadStore && !step.hasPassed(state.startedAtMs + state.timing.leaseMs);
  return isReading ? leaveAsItIs('reading the record') : park('no record of the group has been read yet');
}

/** The member serves as primary or replica, and waits for nothing. */
export function isSteady({ heartbeat, linked, suspects }: Intent): boolean {
  return heartbeat ? heartbeat.writable && heartbeat.awaits === null : linked === true && !suspects;
}
