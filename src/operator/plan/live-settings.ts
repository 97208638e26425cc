/** Brings the record's Redis settings in line with the spec, by the path of `config set`: a member tries each first. */
import { votersOf } from '../../core/model/record.ts';
import { sharedSettingsOf, withValue } from '../../adapters/formats/group-settings.ts';
import { checksumOf } from '../cluster/writes.ts';
import { liveRedisSettingsOf } from '../render/files.ts';
import { stalled, step, waiting, type Outcome } from './outcome.ts';
import type { Situation } from './situation.ts';

export function nextSetting(situation: Situation): Outcome | null {
  const { record, primary, group, sight } = situation;
  if (!record || !primary?.inSync) return null;
  const shared = sharedSettingsOf(record);
  const wanted = liveRedisSettingsOf(group.spec);

  // Fewer databases could not hold the data.
  const surplus = Object.keys(shared.values).find((name) => name !== 'databases' && !Object.hasOwn(wanted, name));
  if (surplus !== undefined) {
    const write = situation.amend({ redisSettings: withValue(shared, surplus, null) });
    return step('ChangingSetting', `Unsetting ${surplus}, which is not in redis.settings.`, write);
  }
  const due = Object.entries(wanted).filter(([name, value]) => shared.values[name] !== value);
  if (due.length === 0) return null;
  if (shared.proposal) return waiting('ChangingSetting', `Waiting for a member to try ${shared.proposal.name}.`);

  // They are tried in order, and one that is taken begins a new round. So all up to the last verdict were refused,
  // and are left alone until the spec or a Redis process changes.
  const runIds = [record.primary, ...votersOf(record)].map((entry) => entry?.runId).sort();
  const round = checksumOf([sight.resource.metadata.generation, shared.revision, runIds]).slice(0, 16);
  const refused = due.findIndex(([name]) => shared.verdict?.id.startsWith(`${round}/${name}/`)) + 1;
  const [name, value] = due[refused] ?? [];
  if (name === undefined) {
    const names = due.map(([each]) => each);
    const why = `Of ${names.at(-1)}, ${shared.verdict?.by} says: ${shared.verdict?.refusal}.`;
    return stalled('SettingRefused', `Redis refuses ${names.join(', ')} in redis.settings. ${why}`);
  }
  const proposal = { id: `${round}/${name}/${record.revision}`, name, value };
  const write = situation.amend({ redisSettings: { ...shared, proposal } });
  return step('ChangingSetting', `Setting ${name} to ${JSON.stringify(value)}, with no restart.`, write);
}
