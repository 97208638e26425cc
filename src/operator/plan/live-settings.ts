/** Brings the record's Redis settings in line with the spec. As with `config set`, a member tries each value first. */
import { sharedSettingsOf, withValue } from '../../adapters/formats/group-settings.ts';
import { votersOf } from '../../core/model/record.ts';
import { checksumOf } from '../cluster/writes.ts';
import { liveRedisSettingsOf } from '../render/files.ts';
import { stalled, writeWithEvent, waiting, type GroupDecision } from './decision.ts';
import type { ObservedGroup } from './observed-group.ts';

export function nextSetting(observed: ObservedGroup): GroupDecision | null {
  const { record, primary, group, snapshot } = observed;
  if (!record || !primary?.inSync) return null;
  const shared = sharedSettingsOf(record);
  const wanted = liveRedisSettingsOf(group.spec);

  // `databases` is never unset, since fewer databases might not hold the data.
  const surplus = Object.keys(shared.values).find((name) => name !== 'databases' && !Object.hasOwn(wanted, name));
  if (surplus !== undefined) {
    const write = observed.patchRecord({ redisSettings: withValue(shared, surplus, null) });
    return writeWithEvent('ChangingSetting', `Unsetting ${surplus}, which is not in redis.settings.`, write);
  }
  const due = Object.entries(wanted).filter(([name, value]) => shared.values[name] !== value);
  if (due.length === 0) return null;
  if (shared.proposal) return waiting('ChangingSetting', `Waiting for a member to try ${shared.proposal.name}.`);

  // Settings are proposed in order, and an accepted one begins a new round. So every setting up to the last one
  // answered in this round was refused. Those are not proposed again until the spec or a Redis process changes.
  const runIds = [record.primary, ...votersOf(record)].map((entry) => entry?.runId).sort();
  const round = checksumOf([snapshot.resource.metadata.generation, shared.revision, runIds]).slice(0, 16);
  const refused = due.findIndex(([name]) => shared.verdict?.id.startsWith(`${round}/${name}/`)) + 1;
  const [name, value] = due[refused] ?? [];
  if (name === undefined) {
    const names = due.map(([each]) => each);
    const why = `Of ${names.at(-1)}, ${shared.verdict?.by} says: ${shared.verdict?.refusal}.`;
    return stalled('SettingRefused', `Redis refuses ${names.join(', ')} in redis.settings. ${why}`);
  }
  const proposal = { id: `${round}/${name}/${record.revision}`, name, value };
  const write = observed.patchRecord({ redisSettings: { ...shared, proposal } });
  return writeWithEvent('ChangingSetting', `Setting ${name} to ${JSON.stringify(value)}, with no restart.`, write);
}
