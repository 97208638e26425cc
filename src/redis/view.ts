import { USER_PREFIX, type RedisView } from '../core/redis.ts';
import { infoField, throwIfRefused, type Command, type Reply } from './client.ts';

const SECTIONS = ['replication', 'persistence', 'keyspace', 'clients', 'errorstats', 'commandstats'];
const PARAMETERS = ['masteruser', 'min-replicas-to-write', 'save', 'stop-writes-on-bgsave-error', 'replica-announced'];

/** All of these work while Redis loads. Redis 6.2 takes only one section or parameter per command. */
export function viewCommands(version: string): Command[] {
  const split = (names: string[]): string[][] => (version.startsWith('6.') ? names.map((name) => [name]) : [names]);
  return [
    ['ACL', 'USERS'],
    ...split(SECTIONS).map((names): Command => ['INFO', ...names]),
    ...split(PARAMETERS).map((names): Command => ['CONFIG', 'GET', ...names]),
  ];
}

/** The text of INFO among the replies to `viewCommands`. */
export function infoIn(replies: readonly Reply[]): string {
  return replies.filter((reply) => typeof reply === 'string').join('');
}

/** Reads the replies to `viewCommands`, and throws if Redis refused one. */
export function parseView(runId: string, replies: readonly Reply[]): RedisView {
  throwIfRefused(replies);
  const [users, ...rest] = replies as [string[], ...(string | string[])[]];
  const info = infoIn(rest);
  const pairs = rest.filter((reply) => Array.isArray(reply)).flat();
  const values = new Map(pairs.flatMap((word, at) => (at % 2 === 0 ? [[word, pairs[at + 1]] as const] : [])));
  const config = (name: string): string => values.get(name) ?? '';
  const isPrimary = infoField(info, 'role') === 'master';
  const secondOffset = Number(infoField(info, 'second_repl_offset'));
  const appendOnly = infoField(info, 'aof_enabled') === '1';
  const saveFailed =
    infoField(info, 'rdb_last_bgsave_status') === 'err' &&
    config('save') !== '' &&
    config('stop-writes-on-bgsave-error') === 'yes';

  return {
    runId,
    role: isPrimary ? 'primary' : 'replica',
    loading: infoField(info, 'loading') === '1' || infoField(info, 'async_loading') === '1',
    upstream: isPrimary ? null : { host: infoField(info, 'master_host'), port: Number(infoField(info, 'master_port')) },
    user: config('masteruser'),
    linked: infoField(info, 'master_link_status') === 'up',
    replId: infoField(info, 'master_replid'),
    offset: Number(infoField(info, 'master_repl_offset')),
    previous: secondOffset > 0 ? { replId: infoField(info, 'master_replid2'), offset: secondOffset - 1 } : null,
    resumable: isPrimary || infoField(info, 'slave_repl_offset') !== '1',
    keys: sumOf(info, /^db\d+:keys=(\d+)/gm),
    unsavedChanges: Number(infoField(info, 'rdb_changes_since_last_save')),
    appendOnly,
    announced: config('replica-announced') !== 'no',
    blockedClients: Number(infoField(info, 'blocked_clients')),
    blockingCalls: sumOf(info, /^cmdstat_(?:b[lrz][a-z]+|xread|xreadgroup):calls=(\d+)/gm),
    diskFailed: saveFailed || (appendOnly && infoField(info, 'aof_last_write_status') === 'err'),
    minReplicas: Number(config('min-replicas-to-write')),
    replicas: onlineReplicas(info),
    users: users.filter((name) => name.startsWith(USER_PREFIX)),
  };
}

function sumOf(info: string, pattern: RegExp): number {
  let sum = 0;
  for (const [, count] of info.matchAll(pattern)) sum += Number(count);
  return sum;
}

function onlineReplicas(info: string): RedisView['replicas'] {
  const lines = info.matchAll(/^slave\d+:ip=(.*?),port=(\d+),state=online,offset=-?\d+,lag=(-?\d+)/gm);
  return Array.from(lines, ([, host = '', port, lag]) => ({ host, port: Number(port), lagSeconds: Number(lag) }));
}
