/** The ways in which one record follows from another. */
import { NOWHERE, type Position } from './position.ts';
import {
  RECORD_FORMAT,
  compareStamps,
  stampOf,
  type Cause,
  type ElectingRecord,
  type Election,
  type GroupRecord,
  type MemberEntry,
  type Outcome,
  type PrimaryEntry,
  type Request,
  type RoleChange,
  type RosterEntry,
  type ServingRecord,
} from './record.ts';

const HISTORY_LENGTH = 20;

export function electionFor(cause: Cause, reason: string): Election {
  return { cause, reason, exclusive: false, final: false, target: null };
}

export function founded(groupId: string, founder: MemberEntry, timeoutMs: number): ElectingRecord {
  return {
    format: RECORD_FORMAT,
    groupId,
    revision: 1,
    epoch: 1,
    state: 'electing',
    election: electionFor('founding', 'the group is new'),
    primary: null,
    timeoutMs,
    renewal: { count: 0, by: '' },
    members: [founder],
    roster: [],
    floor: NOWHERE,
    alone: false,
    restored: false,
    lossyEpoch: 0,
    paused: false,
    request: null,
    outcome: null,
    history: [],
  };
}

export function opened(record: GroupRecord, election: Election): ElectingRecord {
  return { ...record, state: 'electing', epoch: record.epoch + 1, election };
}

/** Marks a write as the primary's own, which renews the slow lease. */
export function renewed<R extends GroupRecord>(record: R, incarnation: string): R {
  return { ...record, renewal: { count: record.renewal.count + 1, by: incarnation } };
}

export function answered<R extends GroupRecord>(record: R, ok: boolean, reason: string): R {
  const outcome: Outcome | null = record.request ? { id: record.request.id, ok, reason } : record.outcome;
  return { ...record, request: null, outcome };
}

/**
 * Makes a copy of a group independent of its original. The listed members are the original's, so the list is emptied
 * and the copy's members join anew. The recorded primary serves the original, so the election need not wait for it.
 */
export function forked(record: GroupRecord, forkId: string): ElectingRecord {
  const election = { ...electionFor('fork', 'the group is a copy of another'), exclusive: true };
  return { ...opened(record, election), members: [], forkId, paused: false, request: null };
}

export interface Claim {
  readonly primary: PrimaryEntry;
  readonly floor: Position;
  readonly roster: readonly RosterEntry[];
  readonly timeoutMs: number;
  readonly change: RoleChange;
}

/** `restoredFor`: the id of the request whose backup the winner has loaded. */
export function claimed(
  record: ElectingRecord,
  { change, ...claim }: Claim,
  restoredFor: string | null,
): ServingRecord {
  const serving: ServingRecord = {
    ...record,
    ...claim,
    state: 'serving',
    election: null,
    alone: record.members.length === 1,
    restored: false,
    lossyEpoch: change.lossy ? record.epoch : record.lossyEpoch,
    history: [...record.history, change].slice(-HISTORY_LENGTH),
  };
  const verdict = record.request && verdictOn(record.request, change, restoredFor);
  return verdict ? answered(serving, verdict.ok, verdict.reason) : serving;
}

/** A request is answered by what the election has done, whatever it was opened for. Null leaves it pending. */
function verdictOn(request: Request, change: RoleChange, restoredFor: string | null): Omit<Outcome, 'id'> | null {
  const granted = { ok: true, reason: `${change.to} is primary` };
  const refused = (reason: string): Omit<Outcome, 'id'> => ({ ok: false, reason });
  const isWanted = request.to === null ? change.to !== change.from : change.to === request.to;
  switch (request.kind) {
    case 'restore':
      if (restoredFor === request.id) return granted;
      return refused(change.cause === 'interrupted' ? `${request.to} was interrupted` : 'an election came between');
    case 'failover':
      // A forced failover outlives an election that somebody else has won.
      return isWanted ? granted : null;
    case 'switchover':
      if (!isWanted) return refused(`${change.to} won the election instead`);
      if (change.discardedBytes === 0) return granted;
      return refused(`${change.to} became primary by a failover instead, which may have lost writes: ${change.reason}`);
    default:
      return refused('an election came between');
  }
}

/** What to put in the store when it has lost the record, or holds `found`, which is older than one that was seen. */
export function putBack(known: GroupRecord, found: GroupRecord | null): GroupRecord {
  const other = found?.groupId === known.groupId ? found : known;
  const best = compareStamps(stampOf(other), stampOf(known)) > 0 ? other : known;
  const epoch = Math.max(known.epoch, other.epoch);
  // The revision rises by two, so that this record is also newer than a write of this agent that is in doubt.
  const record = { ...best, restored: true, revision: Math.max(known.revision, other.revision) + 2 };
  if (epoch === best.epoch) return record;
  // The older record has the higher epoch, and members may have sealed for it. Epochs never fall, so elect again.
  return opened({ ...record, epoch }, best.election ?? electionFor('rollback', 'the store lost its newest record'));
}
