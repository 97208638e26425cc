import { backupIdOf, entryOf, memberOf, type ServingRecord } from '../../../core/model/record.ts';
import type { Endpoint } from '../../../core/model/redis.ts';
import type { BackupOwner } from '../format/layout.ts';

/**
 * A replica within this lag counts as up to date. Under load, none is ever level with the offset in the last heartbeat.
 */
const MAX_LAG_BYTES = 4 << 20;

/** The Redis that a backup is taken from, as the record knows it. It is part of a message to the worker. */
export interface BackupSource extends BackupOwner {
  readonly member: string;
  readonly epoch: number;
  readonly runId: string;
  readonly endpoint: Endpoint;
}

/** How far behind an attached replica is. */
export interface ReplicaLag {
  readonly name: string;
  readonly lagBytes: number | null;
}

/**
 * Chooses the Redis that forks for a snapshot: the voter that is least behind, or the primary if no voter is up to
 * date.
 */
export function chooseSource(group: string, record: ServingRecord, attached: readonly ReplicaLag[]): BackupSource {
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
