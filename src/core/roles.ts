import { CandidateRole } from './election/candidate-role.ts';
import type { Restore } from './election/restore.ts';
import type { GroupRecord } from './model/record.ts';
import { PrimaryRole } from './primary/primary-role.ts';
import type { SetAside } from './recovery/set-aside.ts';
import type { SickRedis } from './recovery/sick-redis.ts';
import { ReplicaRole } from './replica/replica-role.ts';
import type { MemberState } from './state/member-state.ts';

/** The record gives each member one of three roles. Each is a new object, so nothing of one epoch leaks into the next. */
export type EpochRole = PrimaryRole | ReplicaRole | CandidateRole;

/** Work on Redis's data or process that a role may start, and that can outlast the role. */
export interface RoleHelpers {
  readonly setAside: SetAside;
  readonly restore: Restore;
  readonly sickRedis: SickRedis;
}

export function roleFor(record: GroupRecord, state: MemberState, helpers: RoleHelpers, nowMs: number): EpochRole {
  if (record.state === 'electing') return new CandidateRole(state, helpers, nowMs);
  if (record.primary.name === state.options.name) return new PrimaryRole(state, record, nowMs);
  return new ReplicaRole(state, helpers, nowMs);
}

/** Whether a role that was made for one record goes on under the other. */
export function givesSameRole(a: GroupRecord, b: GroupRecord): boolean {
  return a.groupId === b.groupId && a.epoch === b.epoch && a.state === b.state && a.primary?.runId === b.primary?.runId;
}
