import {
  sharedSettingsOf,
  withValue,
  type SettingProposal,
  type SettingsProgress,
} from '../../adapters/formats/group-settings.ts';
import { updateRecord } from '../../client/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import type { FeatureContext } from '../feature.ts';
import { isInSync, ReplicaRestart } from './replica-restart.ts';
import { SettingsApplier } from './settings-applier.ts';

/**
 * Does what the record asks of this member: applies the group's settings, tries a proposed value, or restarts Redis.
 */
export class SettingsSync {
  /** Null until the group's settings have been applied once. */
  progress: SettingsProgress | null = null;
  private readonly applier: SettingsApplier;
  private readonly restart: ReplicaRestart;
  /** Identifies the Redis process and the values that were last applied to it. */
  private appliedKey = '';
  private answeredProposalId = '';

  constructor(private readonly context: FeatureContext) {
    this.applier = new SettingsApplier(context);
    this.restart = new ReplicaRestart(context);
  }

  /** Runs must not overlap. */
  async run(): Promise<'done' | 'try later'> {
    const status = this.context.status();
    if (!status.record) return 'done';
    const shared = sharedSettingsOf(status.record);
    const { proposal } = shared;
    // This member has answered the proposal, and the record that holds the answer has yet to arrive.
    if (proposal?.id === this.answeredProposalId) return 'done';

    const own = status.members.find(({ name }) => name === status.name);
    const wantedKey = JSON.stringify([own?.runId, shared.revision, shared.values]);
    if (wantedKey !== this.appliedKey) await this.applier.dropUnset(shared);
    if (own?.redis !== 'up' || own.runId === null) return 'done';
    if (wantedKey !== this.appliedKey) this.progress = await this.applier.apply(shared, own.runId);
    this.appliedKey = wantedKey;

    if (!proposal || memberToTry(proposal, status) !== status.name)
      return this.restart.runIfOrdered(status.name, own.runId);
    await this.answer(proposal, status.name);
    return 'done';
  }

  /** Tries the proposed value on this Redis, and writes the result to the record. */
  private async answer(proposal: SettingProposal, by: string): Promise<void> {
    const { id, name, value } = proposal;
    this.appliedKey = '';
    const refusal = await this.applier.try(proposal);
    await updateRecord(this.context.store, (record) => {
      const shared = sharedSettingsOf(record);
      if (shared.proposal?.id !== id) return null;
      const next = refusal === null ? withValue(shared, name, value) : shared;
      return { redisSettings: { ...next, proposal: null, verdict: { id, by, refusal } } };
    });
    this.answeredProposalId = id;
  }
}

/**
 * A replica tries a proposal if there is one in sync, so that a bad value affects no client's writes. The primary
 * always tries `databases`, since only it knows how many databases it has.
 */
function memberToTry({ name }: SettingProposal, { members }: MemberStatus): string | undefined {
  const replica = members.find((member) => member.standing === 'voter' && isInSync(member));
  return (replica && name !== 'databases' ? replica : members.find(({ standing }) => standing === 'primary'))?.name;
}
