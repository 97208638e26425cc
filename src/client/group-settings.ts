/** The command line's side of `config set` and `config unset`. */
import { randomUUID } from 'node:crypto';
import { awaitRecord, update } from './requests.ts';
import { describeError, UserError } from '../base/errors.ts';
import type { GroupRecord } from '../core/model/record.ts';
import type { Store } from '../adapters/store/store.ts';
import { objectionTo } from '../config/group-setting-rules.ts';
import { sharedSettingsOf, withValue, type SettingProposal } from '../adapters/formats/group-settings.ts';

const MOST_SETTINGS = 64;

export interface Changed {
  readonly record: GroupRecord;
  readonly changed: boolean;
}

export async function setValue(store: Store, name: string, value: string, signal: AbortSignal): Promise<Changed> {
  const objection = objectionTo(name, value);
  if (objection !== null) {
    throw new UserError(
      `${JSON.stringify(name.slice(0, 80))} cannot be set for the group: ${objection}.`,
      'Nothing has changed.',
    );
  }
  return propose(store, { id: randomUUID(), name, value }, signal);
}

/** It needs no member, so it works when none can start. Only `databases` can be unsafe to take back. */
export async function unsetValue(store: Store, name: string, signal: AbortSignal): Promise<Changed> {
  if (name === 'databases') return propose(store, { id: randomUUID(), name, value: null }, signal);
  let changed = false;
  const record = await update(store, (present) => {
    const shared = sharedSettingsOf(present);
    changed = Object.hasOwn(shared.values, name);
    return changed ? { redisSettings: withValue(shared, name, null) } : null;
  });
  return { record, changed };
}

function holds(record: GroupRecord, { name, value }: SettingProposal): boolean {
  return (sharedSettingsOf(record).values[name] ?? null) === value;
}

async function propose(store: Store, proposal: SettingProposal, signal: AbortSignal): Promise<Changed> {
  const isOpen = (record: GroupRecord): boolean => sharedSettingsOf(record).proposal?.id === proposal.id;
  const withdraw = (): Promise<GroupRecord> =>
    update(store, (record) =>
      isOpen(record) ? { redisSettings: { ...sharedSettingsOf(record), proposal: null } } : null,
    );

  const inDoubt = (error: unknown): never => {
    throw new UserError(
      `The change of ${proposal.name} may or may not happen: ${describeError(error)}`,
      'See `redis-autopilot config list`. It is safe to run the command again.',
    );
  };

  let written = false;
  const placed = await update(store, (record) => {
    const shared = sharedSettingsOf(record);
    if (holds(record, proposal)) return null;
    if (shared.proposal) {
      throw new UserError(`A change of ${shared.proposal.name} is being tried.`, 'Wait for that, and try again.');
    }
    if (Object.keys(withValue(shared, proposal.name, proposal.value).values).length > MOST_SETTINGS) {
      throw new UserError(`A group has at most ${MOST_SETTINGS} settings.`, 'Move some to your redis.conf.');
    }
    written = true;
    return { redisSettings: { ...shared, proposal } };
  }).catch((error: unknown) => (written ? inDoubt(error) : Promise.reject(error)));
  if (!isOpen(placed)) return { record: placed, changed: false };

  const record =
    (await awaitRecord(store, placed, (later) => !isOpen(later), signal)) ?? (await withdraw().catch(inDoubt));
  if (holds(record, proposal)) return { record, changed: true };
  const { verdict } = sharedSettingsOf(record);
  if (verdict?.id === proposal.id) {
    throw new UserError(
      `${verdict.by} tried ${proposal.name} and refused it: ${verdict.refusal}.`,
      'Nothing has changed.',
    );
  }
  throw new UserError(
    `No member has accepted the change of ${proposal.name}, so nothing has changed.`,
    'See `redis-autopilot status`.',
  );
}
