/** The ACL users that the agents manage: their rights and their passwords. */
import { createHash, createHmac } from 'node:crypto';
import type { Secrets } from '../../config/credentials/keyring.ts';
import { USER_PREFIX } from '../../core/model/redis.ts';
import type { RedisCommand } from './client.ts';

/** The rights of the agent's own ACL user, which has no key and no channel. SYNC and PSYNC are for taking backups. */
export const AGENT_RIGHTS = [
  '+ping +info +role +command|info +config|get +config|set +replicaof +shutdown +script|kill',
  '+bgsave +bgrewriteaof +lastsave +sync +psync +replconf',
  '+acl|users +acl|list +acl|setuser +acl|deluser +client|list +client|setname +client|kill +client|pause +client|unpause',
].join(' ');

const REPLICATION_RIGHTS = ['+psync', '+sync', '+replconf', '+ping'];

/** A key that is never created. */
export const PROBE_KEY = `${USER_PREFIX}probe`;
/** A channel to which nobody subscribes. */
export const BARRIER_CHANNEL = `${USER_PREFIX}barrier`;
/** The probe user serves the proxies' own connections too. Redis 6.2 would refuse `+spublish`, which it lacks. */
const PROXY_RIGHTS = `resetchannels &${BARRIER_CHANNEL} +@pubsub +wait +ping +role +command +script|load +client|id +client|setname +client|list +client|unblock`;
const PROBE_RIGHTS = ['+info', '+persist', `~${PROBE_KEY}`, ...PROXY_RIGHTS.split(' ')];

export function passwordOf(secret: string, groupId: string, user: string): string {
  return createHmac('sha256', secret)
    .update(JSON.stringify(['redis-user', groupId, user]))
    .digest('hex');
}

/** One AUTH for each secret, since a Redis may know only some of them during a rotation. */
export function loginsOf(secrets: Secrets, groupId: string, user: string): RedisCommand[] {
  return secrets.map((secret) => ['AUTH', user, passwordOf(secret, groupId, user)]);
}

/** Creates or updates a replication or probe user. Repeating the command cuts no connection. */
export function createUser(secrets: Secrets, groupId: string, user: string): RedisCommand {
  const hashes = secrets.map((secret) => hashRule(passwordOf(secret, groupId, user)));
  const rights = user.startsWith(`${USER_PREFIX}probe:`) ? PROBE_RIGHTS : REPLICATION_RIGHTS;
  return ['ACL', 'SETUSER', user, 'reset', 'on', ...hashes, ...rights];
}

/** The ACL rule that adds a password by its hash. So the password may have any characters, and Redis cannot log it. */
export function hashRule(password: string): string {
  return `#${createHash('sha256').update(password).digest('hex')}`;
}
