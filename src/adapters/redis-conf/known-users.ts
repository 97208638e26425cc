/**
 * The declared users as this member has last put them in force, and the file that remembers them. redis.conf is written
 * from these, and never straight from the declaration: a rule that Redis refuses would keep it from starting.
 */
import { readFileSync } from 'node:fs';
import * as z from 'zod';
import type { Declaration, WantedUser } from '../../config/credentials/declared-users.ts';
import { MAX_REPLACED } from '../../config/credentials/rotating-secret.ts';
import { writeIfChanged } from '../data-dir/atomic.ts';
import { agentPath } from '../data-dir/paths.ts';
import { hashRule } from '../redis/users.ts';
import { isDefinedByUserLine } from './acl.ts';
import type { RedisPlan } from './plan.ts';
import { arePortable } from './portable-rules.ts';

const hash = z.string().regex(/^#[0-9a-f]{64}$/);

const userSchema = z.object({
  /** The last rules that this member's Redis has accepted, or that any Redis would. Null if there are none. */
  rules: z.array(z.string()).readonly().nullable(),
  /** Redis has refused the user, or has failed to start with it. It then gets no line in redis.conf. */
  doubted: z.boolean().default(false),
  password: hash,
  /** From the `previousPasswordFile`. */
  previous: hash.optional(),
  /** The passwords that the user had before, each with the end of its grace period on the wall clock. */
  replaced: z.array(z.object({ hash, untilMs: z.number() })),
});
const fileSchema = z.object({ users: z.record(z.string(), userSchema.nullable()) });

export type KnownUser = z.infer<typeof userSchema>;

/** Null stands for a user that has left the declaration, and that Redis may still have. */
export type KnownUsers = ReadonlyMap<string, KnownUser | null>;

/** A damaged file counts as none, since the declaration gives back all but the users that were still to be deleted. */
export function readKnownUsers(dataDir: string): KnownUsers {
  try {
    const { users } = fileSchema.parse(JSON.parse(readFileSync(agentPath(dataDir, 'users'), 'utf8')));
    return new Map(Object.entries(users));
  } catch {
    return new Map();
  }
}

export function writeKnownUsers(dataDir: string, users: KnownUsers): Promise<void> {
  const text = `${JSON.stringify({ users: Object.fromEntries(users) }, null, 2)}\n`;
  return writeIfChanged(agentPath(dataDir, 'users'), text, 0o640);
}

export function hashesOf({ password, previous, replaced }: KnownUser): string[] {
  return [...new Set([password, previous ?? password, ...replaced.map((old) => old.hash)])];
}

/**
 * The words after the name, for `ACL SETUSER` and for a `user` line. They replace all that the user had.
 * `resetchannels` makes Redis 6.2 start from no channel, as later versions do.
 */
export function definitionOf(user: KnownUser, rules: readonly string[]): string[] {
  return ['reset', 'resetchannels', 'on', ...hashesOf(user), ...rules];
}

/** Null for a new user whose password cannot be read. */
function updated(user: KnownUser | null, wanted: WantedUser, graceEndsAtMs: number): KnownUser | null {
  const { rules, doubted } = arePortable(wanted.rules)
    ? { rules: wanted.rules, doubted: false }
    : (user ?? { rules: null, doubted: false });
  if (!wanted.passwords) return user && { ...user, rules, doubted };
  const password = hashRule(wanted.passwords.present);
  const previous = wanted.passwords.previous && hashRule(wanted.passwords.previous);
  const earlier = user ? [{ hash: user.password, untilMs: graceEndsAtMs }, ...user.replaced] : [];
  // A password that `previousPasswordFile` holds gets no grace period: it stops working when that file drops it.
  const replaced = earlier.filter((old) => old.hash !== password && old.hash !== previous).slice(0, MAX_REPLACED);
  return { rules, doubted, password, previous, replaced };
}

/** A name that was once declared may have become the agent's own, or that of a line in the user's configuration. */
export function isTaken(plan: RedisPlan, name: string): boolean {
  return name === plan.settings.redisUser || isDefinedByUserLine(plan, name);
}

/** Redis has refused all that it was sent for this user, so one that it has of that name is someone else's. */
function wasNeverSet(user: KnownUser | null): boolean {
  return user?.rules === null && user.doubted;
}

/** What the declaration and the time change without asking Redis. */
export function withDeclaration(known: KnownUsers, declared: Declaration, plan: RedisPlan, nowMs: number): KnownUsers {
  const { rotationGraceMs } = plan.settings;
  const users = new Map<string, KnownUser | null>();
  for (const name of new Set([...known.keys(), ...declared.users.keys()])) {
    if (isTaken(plan, name)) continue;
    const [before = null, wanted] = [known.get(name), declared.users.get(name)];
    const undeclared = declared.isWhole ? null : before;
    const user = wanted ? updated(before, wanted, nowMs + rotationGraceMs) : undeclared;
    // A deletion is finished first, unless rules that Redis is sure to accept replace the old user.
    const awaitsDeletion = known.get(name) === null && !user?.rules;
    if (user && !awaitsDeletion) {
      users.set(name, { ...user, replaced: user.replaced.filter(({ untilMs }) => nowMs < untilMs) });
    } else if (known.has(name) && !wasNeverSet(before)) users.set(name, null);
  }
  return users;
}

/**
 * Doubts the users whose rules may be why Redis does not start: it may be another version than the one that accepted
 * them, or have lost a module. They are tried again once it runs. Gives null if there are none left to doubt.
 */
export function withDoubts(known: KnownUsers): KnownUsers | null {
  const doubted = [...known].flatMap(([name, user]): [string, KnownUser][] =>
    user?.rules && !user.doubted && !arePortable(user.rules) ? [[name, { ...user, doubted: true }]] : [],
  );
  return doubted.length > 0 ? new Map([...known, ...doubted]) : null;
}

/** The same, on the file. Gives whether there were any. */
export async function doubtSavedUsers(dataDir: string): Promise<boolean> {
  const users = withDoubts(readKnownUsers(dataDir));
  if (users) await writeKnownUsers(dataDir, users);
  return users !== null;
}
