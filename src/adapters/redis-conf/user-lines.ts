/** The declared users' lines in the generated redis.conf, by which Redis has them before it accepts a client. */
import { readDeclaration } from '../../config/credentials/declared-users.ts';
import { quoteWord } from './conf-syntax.ts';
import { definitionOf, isTaken, readKnownUsers, withDeclaration, type KnownUsers } from './known-users.ts';
import type { RedisPlan } from './plan.ts';
import { valueOf } from './user-conf.ts';

/** The users for a Redis that is about to start. The declaration may have changed while no agent ran. */
export function usersAtStart(plan: RedisPlan): KnownUsers {
  return withDeclaration(readKnownUsers(plan.settings.dataDir), readDeclaration(plan.settings), plan, Date.now());
}

/**
 * Replaces these users' lines. They are found by name, because CONFIG REWRITE moves and rewords them, and a second line
 * for a user keeps Redis from starting. So does any such line beside an ACL file. A user with no rules has never had a
 * line of the agent's, so one of its name is left alone.
 */
export function withUsers(conf: string, plan: RedisPlan, known: KnownUsers): string {
  if (valueOf(plan.directives, 'aclfile')) return conf;
  const users = new Map([...known].filter(([name, user]) => user?.rules !== null && !isTaken(plan, name)));
  const fresh = [...users].flatMap(([name, user]) =>
    user?.rules && !user.doubted ? [['user', name, ...definitionOf(user, user.rules)].map(quoteWord).join(' ')] : [],
  );
  const isOurs = (line: string): boolean => users.has(/^user (\S+)/.exec(line)?.[1] ?? '');
  const lines = conf.trimEnd().split('\n');
  const at = lines.findIndex(isOurs);
  const others = lines.filter((line) => !isOurs(line));
  others.splice(at < 0 ? others.length : at, 0, ...fresh);
  return `${others.join('\n')}\n`;
}
