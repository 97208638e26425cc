import type { ObjectWrite } from '../cluster/writes.ts';

/** Whether a group matches its spec, as its conditions report it. A `stalled` group needs a person. */
export interface GroupReadiness {
  readonly state: 'ready' | 'waiting' | 'stalled';
  readonly reason: string;
  readonly message: string;
}

/** The writes to make now, and the readiness to report after them. */
export interface GroupDecision {
  readonly readiness: GroupReadiness;
  readonly writes: readonly ObjectWrite[];
}

export const UNCHANGED = 'Nothing has been changed.';

export function waiting(reason: string, message: string, ...writes: ObjectWrite[]): GroupDecision {
  return { readiness: { state: 'waiting', reason, message }, writes };
}

export function stalled(reason: string, message: string): GroupDecision {
  return { readiness: { state: 'stalled', reason, message }, writes: [] };
}

/** One write, which is also recorded as an Event. */
export function writeWithEvent(reason: string, message: string, write: ObjectWrite): GroupDecision {
  return waiting(reason, message, { ...write, event: { reason, message } });
}
