import { backupIdOf, entryOf, memberOf, type ServingRecord } from '../../../core/model/record.ts';
import type { Source } from './snapshot.ts';

/** Under load, a replica is always some way behind the offset in the last heartbeat. */
const MAX_LAG_BYTES = 4 << 20;

/** How far behind an attached replica is. */
export interface Lag {
  readonly name: string;
  readonly lagBytes: number | null;
}

/** Whose Redis forks for a snapshot: the voter that is least behind, or the primary if none is up to date. */
export function chooseSource(group: string, record: ServingRecord, attached: readonly Lag[]): Source {
  const [voter] = attached
    .filter(({ lagBytes }) => lagBytes !== null && lagBytes <= MAX_LAG_BYTES)
    .sort((a, b) => Number(a.lagBytes) - Number(b.lagBytes))
    .flatMap(({ name }) => entryOf(record, name) ?? [])
    .filter(({ standing }) => standing === 'voter');
  const { name, runId } = voter ?? record.primary;
  const member = memberOf(record, name);
  if (!member) throw new Error(`The record has no address for ${name}.`);
  const endpoint = { host: member.host, port: member.redisPort };
  return { group, groupId: backupIdOf(record), epoch: record.primary.epoch, member: name, runId, endpoint };
}
