/** The ACL users whose passwords the agent sets: Redis's default user, and its own. */
import { resolve } from 'node:path';
import { UserError } from '../../base/errors.ts';
import type { RedisCommand } from '../redis/client.ts';
import { AGENT_RIGHTS, hashRule } from '../redis/users.ts';
import { readTextFile } from '../../base/text-file.ts';
import { quoteWord } from './conf-syntax.ts';
import type { RedisPlan } from './plan.ts';
import { valueOf } from './user-conf.ts';
import type { Credentials } from '../../config/credentials/keyring.ts';

/**
 * Whether the user's Redis configuration defines this ACL user, which the agent then leaves alone. An ACL file counts
 * as defining every user.
 */
export function isDefinedInUserConf(plan: RedisPlan, user: string): boolean {
  return !!valueOf(plan.directives, 'aclfile') || isDefinedByUserLine(plan, user);
}

export function isDefinedByUserLine({ directives }: RedisPlan, user: string): boolean {
  return directives.some(({ name, args }) => name === 'user' && args[0] === user);
}

function managedUsers(
  plan: RedisPlan,
  { passwords, login }: Credentials,
): { user: string; passwords: readonly string[] }[] {
  const users = [{ user: 'default', passwords }, ...(login.user ? [{ ...login, user: login.user }] : [])];
  return users.filter((each) => each.passwords.length > 0 && !isDefinedInUserConf(plan, each.user));
}

/**
 * The lines for redis.conf, with the newest password only. Earlier passwords are set only by `passwordCommands`, so
 * that a restart cannot bring one back.
 */
export function passwordLines(plan: RedisPlan, keys: Credentials): string[] {
  return managedUsers(plan, keys).map(({ user, passwords: [password = ''] }) =>
    user === 'default' ? `requirepass ${quoteWord(password)}` : `user ${user} on ${hashRule(password)} ${AGENT_RIGHTS}`,
  );
}

/**
 * Puts the current passwords in a generated redis.conf, and removes lines that CONFIG REWRITE added for those users.
 */
export function withPasswords(conf: string, plan: RedisPlan, keys: Credentials): string {
  const fresh = passwordLines(plan, keys);
  const starts = managedUsers(plan, keys).flatMap(({ user }) => [
    `user ${user} `,
    ...(user === 'default' ? ['requirepass '] : []),
  ]);
  const lines = conf.trimEnd().split('\n');
  const isOurs = (line: string): boolean => starts.some((start) => line.startsWith(start));
  const at = lines.findIndex(isOurs);
  if (at < 0) return conf;
  return `${[...lines.slice(0, at), ...fresh, ...lines.slice(at).filter((line) => !isOurs(line))].join('\n')}\n`;
}

/** The commands that set the passwords of a running Redis. Each is atomic, and disconnects nobody. */
export function passwordCommands(plan: RedisPlan, keys: Credentials): RedisCommand[] {
  return managedUsers(plan, keys).map(({ user, passwords }) => [
    'ACL',
    'SETUSER',
    user,
    'resetpass',
    ...passwords.map(hashRule),
  ]);
}

/** Checks that the ACL file itself admits the agent and keeps strangers out, since ACL LOAD drops all other users. */
export function checkAclFile({ directives, settings }: RedisPlan): void {
  const name = valueOf(directives, 'aclfile');
  if (!name) return;
  const file = resolve(settings.dataDir, name);
  const lines = readTextFile(file, 'the ACL file').split('\n');
  const has = (user: string): boolean => lines.some((line) => /^\s*user\s+(\S+)/.exec(line)?.[1] === user);
  if (settings.redisUser && !has(settings.redisUser)) {
    throw new UserError(
      `The ACL file ${file} lacks the agent's user.`,
      `Add this line, with the group's secret: user ${settings.redisUser} on >SECRET ${AGENT_RIGHTS}`,
    );
  }
  if (settings.redisPassword !== undefined && !has('default')) {
    throw new UserError(
      `The ACL file ${file} lacks the default user, so Redis would ignore the password and let anyone in.`,
      'Add "user default on >PASSWORD ~* &* +@all", or add "user default off" and set AUTOPILOT_REDIS_USER.',
    );
  }
}
