/** The command line's side of `restart`. It needs only the store: a restart shows in the record as a new run id. */
import { awaitRecord, requireRecord, updateRecord } from './record.ts';
import { requestMove } from './requests.ts';
import { UserError } from '../base/errors.ts';
import { entryOf, type GroupRecord } from '../core/model/record.ts';
import type { Store } from '../adapters/store/store.ts';
import { restartOrder, restartOrderOf } from '../adapters/formats/group-settings.ts';

export interface RollOptions {
  /** Gives the signal for one step. It aborts when the step's time is up, or on Ctrl-C. */
  readonly deadline: () => AbortSignal;
  readonly say: (line: string) => void;
}

const SEE_STATUS = 'See `redis-autopilot status`, and run `redis-autopilot restart` again.';

/** The run id of a member's Redis, if that member is the primary or a voter. */
function runIdOf(record: GroupRecord, name: string): string | undefined {
  if (record.state !== 'serving') return undefined;
  const entry = entryOf(record, name);
  return record.primary.name === name ? record.primary.runId : entry?.standing === 'voter' ? entry.runId : undefined;
}

function membersOutOfSync(record: GroupRecord): string[] {
  return record.members.map(({ name }) => name).filter((name) => runIdOf(record, name) === undefined);
}

/**
 * Restarts the replicas, each back in sync before the next. Then it switches over once, and restarts the old primary.
 */
export async function rollGroup(store: Store, options: RollOptions): Promise<GroupRecord> {
  let { record } = requireRecord(store, await store.read());
  if (record.paused) throw new UserError('The group is paused.', 'Run `redis-autopilot resume` first.');
  if (record.members.length < 2) {
    throw new UserError(
      'The group has one member, so nothing would hold its data or take its writes meanwhile.',
      'Add a replica first, or stop and start the member yourself.',
    );
  }
  record = await awaitAllInSync(store, record, options);
  const old = new Map(record.members.map(({ name }) => [name, runIdOf(record, name)]));

  // The remaining members are worked out for each step, since a failover or a crash may have restarted some.
  for (;;) {
    const present = record;
    const left = [...old].flatMap(([name, runId]) =>
      runId && runIdOf(present, name) === runId ? { name, runId } : [],
    );
    if (left.length === 0) return record;
    const replica = left.find(({ name }) => name !== present.primary?.name);
    const signal = options.deadline();
    if (signal.aborted) {
      throw new UserError(`The restart was stopped before ${replica?.name ?? 'the switchover'}.`, SEE_STATUS);
    }
    if (replica) record = await restartOne(store, replica, signal, options);
    else {
      ({ record } = await requestMove(store, { kind: 'switchover', to: null }, signal));
      options.say(`Switched over from ${present.primary?.name} to ${record.primary?.name}.`);
    }
    record = await awaitAllInSync(store, record, options);
  }
}

async function awaitAllInSync(store: Store, record: GroupRecord, { deadline, say }: RollOptions): Promise<GroupRecord> {
  if (membersOutOfSync(record).length === 0) return record;
  const names = membersOutOfSync(record).join(', ');
  say(`Waiting for ${names} to be in sync.`);
  const inSync = await awaitRecord(store, record, (later) => membersOutOfSync(later).length === 0, deadline());
  if (inSync) return inSync;
  throw new UserError(`The restart went no further, because it waited in vain for ${names}.`, SEE_STATUS);
}

async function restartOne(
  store: Store,
  { name, runId }: { readonly name: string; readonly runId: string },
  signal: AbortSignal,
  options: RollOptions,
): Promise<GroupRecord> {
  const placed = await updateRecord(store, (record) => {
    const other = restartOrderOf(record);
    if (other && other.member !== name && other.refusal === null && runIdOf(record, other.member) === other.runId) {
      throw new UserError(`Another restart is under way, at ${other.member}.`, 'Wait for it to end.');
    }
    return { restart: restartOrder(name, runId) };
  });
  options.say(`Restarting ${name}.`);

  const isOurs = (record: GroupRecord): boolean => restartOrderOf(record)?.runId === runId;
  const refusalOf = (record: GroupRecord): string | null => (isOurs(record) && restartOrderOf(record)?.refusal) || null;
  const isBack = (record: GroupRecord): boolean => (runIdOf(record, name) ?? runId) !== runId;
  const isPromoted = (record: GroupRecord): boolean => record.state === 'serving' && record.primary.name === name;
  const isOver = (record: GroupRecord): boolean => isBack(record) || isPromoted(record) || refusalOf(record) !== null;
  const seen = await awaitRecord(store, placed, isOver, signal);
  const record = await updateRecord(store, (present) => (isOurs(present) ? { restart: null } : null));

  const refusal = seen && refusalOf(seen);
  if (refusal) throw new UserError(`The Redis of ${name} would not stop: ${refusal}`, `See the log of ${name}.`);
  if (!seen) {
    const cause = runIdOf(record, name) === runId ? 'has not restarted' : 'is not back in sync';
    throw new UserError(`The restart went no further, because ${name} ${cause}.`, SEE_STATUS);
  }
  if (isBack(seen)) options.say(`${name} is back in sync.`);
  return record;
}
