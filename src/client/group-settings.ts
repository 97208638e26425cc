/** The command line's side of `config set` and `config unset`. */
import { randomUUID } from 'node:crypto';
import { awaitRecord, updateRecord } from './record.ts';
import { describeError, UserError } from '../base/errors.ts';
import type { GroupRecord } from '../core/model/record.ts';
import type { Store } from '../adapters/store/store.ts';
import { refusalReason } from '../config/group-setting-rules.ts';
import { sharedSettingsOf, withValue, type SettingProposal } from '../adapters/formats/group-settings.ts';

const MOST_SETTINGS = 64;

export interface SettingResult {
  readonly record: GroupRecord;
  readonly changed: boolean;
}

export async function setValue(store: Store, name: string, value: string, signal: AbortSignal): Promise<SettingResult> {
  const objection = refusalReason(name, value);
  if (objection !== null) {
    throw new UserError(
      `${JSON.stringify(name.slice(0, 80))} cannot be set for the group: ${objection}.`,
      'Nothing has changed.',
    );
  }
  return propose(store, { id: randomUUID(), name, value }, signal);
}

/**
 * Writes the record directly, so it works when no member can start. Only `databases` is tried first, since fewer may
 * lose keys.
 */
export async function unsetValue(store: Store, name: string, signal: AbortSignal): Promise<SettingResult> {
  if (name === 'databases') return propose(store, { id: randomUUID(), name, value: null }, signal);
  let changed = false;
  const record = await updateRecord(store, (present) => {
    const shared = sharedSettingsOf(present);
    changed = Object.hasOwn(shared.values, name);
    return changed ? { redisSettings: withValue(shared, name, null) } : null;
  });
  return { record, changed };
}

function hasValue(record: GroupRecord, { name, value }: SettingProposal): boolean {
  return (sharedSettingsOf(record).values[name] ?? null) === value;
}

/**
 * Puts a proposal into the record, and waits for a member to try it. The proposal is withdrawn if the signal aborts.
 */
async function propose(store: Store, proposal: SettingProposal, signal: AbortSignal): Promise<SettingResult> {
  const isOpen = (record: GroupRecord): boolean => sharedSettingsOf(record).proposal?.id === proposal.id;
  const withdraw = (): Promise<GroupRecord> =>
    updateRecord(store, (record) =>
      isOpen(record) ? { redisSettings: { ...sharedSettingsOf(record), proposal: null } } : null,
    );

  const inDoubt = (error: unknown): never => {
    throw new UserError(
      `The change of ${proposal.name} may or may not happen: ${describeError(error)}`,
      'See `redis-autopilot config list`. It is safe to run the command again.',
    );
  };

  let written = false;
  const placed = await updateRecord(store, (record) => {
    const shared = sharedSettingsOf(record);
    if (hasValue(record, proposal)) return null;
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
  if (hasValue(record, proposal)) return { record, changed: true };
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
