import type { Redis } from 'ioredis';
import { UserError } from '../../base/errors.ts';
import { NO_USER } from '../../core/model/redis.ts';
import { AGENT_RIGHTS } from './users.ts';
import type { Credentials } from '../../config/credentials/keyring.ts';
import { keepsAof } from './aof.ts';
import {
  describeReply,
  infoField,
  sendBatch,
  serverNameIn,
  throwIfRefused,
  type RedisCommand,
  type RedisReply,
} from './client.ts';

export const CONNECTION_NAME = 'redis-autopilot';

/** The Redis process at the other end of a connection. */
export interface RedisServerInfo {
  readonly runId: string;
  /** `redis_version`, which Valkey keeps at 7.2. */
  readonly version: string;
  /** Such as "Redis 8.8.0" or "Valkey 9.1.0". */
  readonly name: string;
  readonly configFile: string;
  readonly appendOnly: boolean;
}

export class LoginRefused extends UserError {}

/**
 * A harmless call of each command that the agent needs. Most get an error, but only NOPERM or "unknown command" means
 * that the command is unavailable.
 */
const COMMAND_CHECKS: readonly (readonly [needs: string, call: RedisCommand])[] = [
  ['CONFIG GET', ['CONFIG', 'GET', 'port']],
  ['CONFIG SET', ['CONFIG', 'SET', 'no-such-parameter', '0']],
  ['REPLICAOF', ['REPLICAOF', '127.0.0.1', 'no-such-port']],
  ['BGSAVE', ['BGSAVE', 'no-such-option']],
  ['ACL USERS', ['ACL', 'USERS']],
  ['ACL SETUSER', ['ACL', 'SETUSER', NO_USER, 'no-such-rule']],
  ['ACL DELUSER', ['ACL', 'DELUSER', NO_USER]],
  ['CLIENT PAUSE', ['CLIENT', 'PAUSE', 'no-such-time']],
  ['CLIENT KILL', ['CLIENT', 'KILL', 'ID', 'no-such-id']],
];

/**
 * Logs in on a new connection, and checks that the agent can steer this Redis. A `UserError` means that this Redis
 * cannot be managed as it is set up. Any other error may be temporary.
 */
export async function handshake(
  client: Redis,
  login: Credentials['login'],
  knownRunId: string | null,
): Promise<RedisServerInfo> {
  await logIn(client, login);
  const [info] = await sendBatch(client, [['INFO']]);
  checkPassword(info);
  checkAllowed('INFO', info);
  throwIfRefused([info]);

  const field = (name: string): string => infoField(info as string, name);
  const server = {
    runId: field('run_id'),
    version: field('redis_version'),
    name: serverNameIn(info as string),
    configFile: field('config_file'),
    appendOnly: keepsAof(info as string),
  };
  if (server.runId !== knownRunId) {
    checkServer(server.version, field('cluster_enabled') === '1');
    const replies = await sendBatch(
      client,
      COMMAND_CHECKS.map(([, call]) => call),
    );
    COMMAND_CHECKS.forEach(([needs], index) => checkAllowed(needs, replies[index]));
  }
  await killOlderConnections(client);
  return server;
}

/** Tries each password in turn, since Redis may not have been given the newest yet. */
export async function logIn(client: Redis, { user, passwords }: Credentials['login']): Promise<void> {
  let reply: RedisReply;
  for (const password of passwords) {
    [reply] = await sendBatch(client, [user ? ['AUTH', user, password] : ['AUTH', password]]);
    if (reply === 'OK') return;
  }
  if (user && reply instanceof Error && reply.message.startsWith('WRONGPASS')) {
    throw new LoginRefused(
      `Redis refuses the agent's user ${user}.`,
      `Give Redis this user, with the group's secret: user ${user} on >SECRET ${AGENT_RIGHTS}`,
    );
  }
  checkPassword(reply);
  throwIfRefused([reply]);
}

/** Commands from an earlier agent connection may still be queued in Redis, and must not run after this one's. */
async function killOlderConnections(client: Redis): Promise<void> {
  const replies = await sendBatch(client, [
    ['CLIENT', 'LIST', 'TYPE', 'normal'],
    ['CLIENT', 'SETNAME', CONNECTION_NAME],
  ]);
  replies.forEach((reply) => checkAllowed('CLIENT', reply));
  throwIfRefused(replies);
  const older = (replies[0] as string).matchAll(new RegExp(`^id=(\\d+) .* name=${CONNECTION_NAME} `, 'gm'));
  const kills = Array.from(older, ([, id = '']): RedisCommand => ['CLIENT', 'KILL', 'ID', id]);
  throwIfRefused(await sendBatch(client, kills));
}

function checkPassword(reply?: RedisReply): void {
  if (!(reply instanceof Error)) return;
  const remedy =
    'Set AUTOPILOT_REDIS_PASSWORD or AUTOPILOT_REDIS_PASSWORD_FILE to its `requirepass`. ' +
    'If the password has changed since Redis started, set AUTOPILOT_PREVIOUS_REDIS_PASSWORD to the old one. ' +
    'If its default user is off, set AUTOPILOT_REDIS_USER.';
  if (/^WRONGPASS|invalid password/.test(reply.message)) throw new LoginRefused('Redis refuses the password.', remedy);
  if (reply.message.startsWith('NOAUTH')) throw new LoginRefused('Redis asks for a password.', remedy);
  if (/without any password configured|no password is set/.test(reply.message)) {
    throw new UserError(
      'The agent has a Redis password, but Redis asks for none.',
      'Start Redis with the configuration that `redis-autopilot prestart` writes, or give it the same `requirepass`.',
    );
  }
}

function checkAllowed(needs: string, reply: RedisReply): void {
  if (reply instanceof Error && /^NOPERM|^ERR unknown command/.test(reply.message)) {
    throw new UserError(
      `The agent needs ${needs}, which this Redis has renamed or denies (${describeReply(reply)}).`,
      "Remove its `rename-command` line, or allow it to the agent's ACL user.",
    );
  }
}

function checkServer(version: string, clustered: boolean): void {
  const [major = 0, minor = 0] = version.split('.').map(Number);
  if (major < 6 || (major === 6 && minor < 2)) {
    throw new UserError(`Redis ${version} is too old.`, 'Use Redis 6.2 or later, or Valkey.');
  }
  if (clustered) {
    throw new UserError('Redis runs in cluster mode, which has its own failover.', 'Set `cluster-enabled no`.');
  }
}
