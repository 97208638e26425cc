/** Reads the declared users: the `users` setting, the `usersFile`, and the password files that they name. */
import { statSync } from 'node:fs';
import { dirname } from 'node:path';
import { describeError, UserError } from '../../base/errors.ts';
import { readSecretFile } from '../../base/text-file.ts';
import { readEntries } from '../config-file.ts';
import { expandVariables } from '../expand.ts';
import type { Settings } from '../schema.ts';
import { parseUser, type DeclaredUser } from '../sections/users.ts';
import { BadValue } from '../setting.ts';
import { readOptionalSecretFile } from './rotating-secret.ts';

export interface WantedUser {
  readonly rules: readonly string[];
  /** Null while the user's password files cannot be read. */
  readonly passwords: { readonly present: string; readonly previous: string | undefined } | null;
}

export interface Declaration {
  readonly users: ReadonlyMap<string, WantedUser>;
  /** False if the users file has a mistake. A user that is missing may then be missing only because of it. */
  readonly isWhole: boolean;
  readonly problems: readonly UserError[];
  /** Every file that was read, or would have been. */
  readonly files: readonly string[];
}

/** Gives what `read` gives, or null after adding its error to `problems`. */
function attempt<T>(problems: UserError[], read: () => T): T | null {
  try {
    return read();
  } catch (error) {
    problems.push(error instanceof UserError ? error : new UserError(`${describeError(error)}.`, 'Check the path.'));
    return null;
  }
}

function readUsersFile(file: string, problems: UserError[]): [name: string, user: DeclaredUser][] {
  const entries = attempt(problems, () =>
    statSync(file, { throwIfNoEntry: false }) ? readEntries(file, 'the users file') : [],
  );
  return [...(entries ?? [])].flatMap(([name, { raw, where }]) => {
    const user = attempt(problems, () => {
      try {
        return parseUser(name, raw, (text) => expandVariables(text, process.env, where), dirname(file));
      } catch (error) {
        throw error instanceof BadValue
          ? new UserError(`${where} has a user that does not fit.`, error.message)
          : error;
      }
    });
    return user ? [[name, user]] : [];
  });
}

function readPasswords(name: string, user: DeclaredUser): WantedUser['passwords'] {
  const { password = '', passwordFile, previousPasswordFile } = user;
  return {
    present: passwordFile ? readSecretFile(passwordFile, `the user ${name}'s passwordFile`) : password,
    previous:
      previousPasswordFile && readOptionalSecretFile(previousPasswordFile, `the user ${name}'s previousPasswordFile`),
  };
}

/** A mistake is never thrown, so that it affects only the user that it is about. */
export function readDeclaration({ users = {}, usersFile, redisUser, sources }: Settings): Declaration {
  const mistakes: UserError[] = [];
  const inFile = usersFile === undefined ? [] : readUsersFile(usersFile, mistakes);
  const problems = mistakes.map(
    ({ message, remedy }) => new UserError(message, `${remedy} Until then, no user is deleted.`),
  );
  const declared = new Map(Object.entries(users));
  for (const [name, user] of inFile) {
    if (name === redisUser) {
      problems.push(
        new UserError(`${usersFile} declares ${name}, which is the agent's own user.`, 'Choose another name.'),
      );
    } else if (declared.has(name)) {
      const remedy = 'Keep only one. Until then, the first is in force.';
      problems.push(new UserError(`Both ${sources.users?.where} and ${usersFile} declare the user ${name}.`, remedy));
    } else declared.set(name, user);
  }
  const wanted = [...declared].map(([name, user]): [string, WantedUser] => [
    name,
    { rules: user.rules, passwords: attempt(problems, () => readPasswords(name, user)) },
  ]);
  const passwordFiles = [...declared.values()].flatMap((user) => [user.passwordFile, user.previousPasswordFile]);
  const files = [usersFile, ...passwordFiles].filter((file) => file !== undefined);
  return { users: new Map(wanted), isWhole: mistakes.length === 0, problems, files };
}
