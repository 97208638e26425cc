import { isDeepStrictEqual } from 'node:util';
import { isDefinedByUserLine } from '../../adapters/redis-conf/acl.ts';
import {
  definitionOf,
  readKnownUsers,
  withDeclaration,
  withDoubts,
  type KnownUser,
  type KnownUsers,
} from '../../adapters/redis-conf/known-users.ts';
import { UserError } from '../../base/errors.ts';
import type { Declaration } from '../../config/credentials/declared-users.ts';
import type { FeatureContext } from '../feature.ts';
import type { RedisUsers, UserTarget } from './redis-users.ts';

/** The known rules go first, so that a user whose new rules are refused keeps its old ones, with its new password. */
function targetOf(name: string, user: KnownUser | null, declared: Declaration): UserTarget | null {
  if (!user) return { name, definitions: [] };
  const wanted = declared.users.get(name)?.rules;
  const choices = isDeepStrictEqual(user.rules, wanted) ? [wanted] : [user.rules, wanted];
  const definitions = choices.flatMap((rules) => (rules ? [definitionOf(user, rules)] : []));
  return definitions.length > 0 ? { name, definitions } : null;
}

/** Takes the known users from the declaration to Redis, and keeps what Redis has made of them. */
export class UserSync {
  known: KnownUsers;
  private refusals: readonly UserError[] = [];

  constructor(
    private readonly context: Pick<FeatureContext, 'redisPlan' | 'log'>,
    private readonly onChange: (users: KnownUsers) => void,
  ) {
    this.known = readKnownUsers(context.redisPlan.settings.dataDir);
  }

  problemsWith(declared: Declaration): UserError[] {
    const taken = [...declared.users.keys()].filter((name) => isDefinedByUserLine(this.context.redisPlan, name));
    const remedy = 'Remove that line and restart the member, or choose another name.';
    return [
      ...declared.problems,
      ...taken.map(
        (name) => new UserError(`A line of the Redis configuration already defines the user ${name}.`, remedy),
      ),
      ...this.refusals,
    ];
  }

  take(declared: Declaration): void {
    this.update(withDeclaration(this.known, declared, this.context.redisPlan, Date.now()));
  }

  doubtRules(): void {
    this.update(withDoubts(this.known) ?? this.known);
  }

  async applyTo(redis: RedisUsers, declared: Declaration): Promise<void> {
    const { known } = this;
    const targets = [...known].flatMap(([name, user]) => targetOf(name, user, declared) ?? []);
    const outcomes = await redis.apply(targets);
    // If the users have changed meanwhile, the outcomes are about older ones. The next pass sees to the newer.
    if (known !== this.known) return;
    const users = new Map(known);
    const refusals: UserError[] = [];
    for (const { name } of targets) {
      const user = known.get(name);
      const { refusal, isAllRefused = false } = outcomes.get(name) ?? {};
      if (refusal) {
        const remedy = 'Correct them. Until then, it keeps the last rules that Redis accepted, if there are any.';
        refusals.push(new UserError(`Redis refuses the rules of the user ${name}: ${refusal}.`, remedy));
      }
      const accepted = refusal ? undefined : declared.users.get(name)?.rules;
      if (user) users.set(name, { ...user, rules: accepted ?? user.rules, doubted: isAllRefused });
      else if (!refusal) users.delete(name);
    }
    this.refusals = refusals;
    this.update(users);
  }

  private update(users: KnownUsers): void {
    if (isDeepStrictEqual(users, this.known)) return;
    for (const [name, user] of users) {
      const change = describeChange(this.known.get(name), user);
      if (change) this.context.log.info(`The user ${name} ${change}.`);
    }
    this.known = users;
    this.onChange(users);
  }
}

function describeChange(before: KnownUser | null | undefined, user: KnownUser | null): string {
  if (!user) return before ? 'is no longer declared, and is deleted' : '';
  const changes = [
    user.rules && !isDeepStrictEqual(before?.rules, user.rules) && `has the rules ${user.rules.join(' ')}`,
    before && before.password !== user.password && 'has a new password',
  ];
  return changes.filter(Boolean).join(', and ');
}
