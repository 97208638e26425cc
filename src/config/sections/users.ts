/** The applications' ACL users, as the `users` setting and the `usersFile` declare them. */
import { isAbsolute, resolve } from 'node:path';
import { parseIfJson, parsePart } from '../commands.ts';
import { isMapping } from '../config-file.ts';
import { password, path, schemaOf } from '../kinds.ts';
import { nearest, normalizeKey } from '../nearest.ts';
import { BadValue, setting, type ValueKind } from '../setting.ts';

export interface DeclaredUser {
  /** The words of `ACL SETUSER`, without any password. */
  readonly rules: readonly string[];
  /** Exactly one of `password` and `passwordFile` is set. */
  readonly password: string | undefined;
  readonly passwordFile: string | undefined;
  readonly previousPasswordFile: string | undefined;
}

type Expand = (text: string) => string;

/** A name has no colon, so that it cannot clash with the users that the agent makes for the roster. */
export const USER_NAME = /^[A-Za-z0-9][\w.@-]{0,127}$/;

export const PASSWORD_RULE = /^\(?([><#!]|(nopass|resetpass|reset)\)?$)/i;

/** Redis alone knows its commands and categories, so only what would do harm is refused here. */
const rules: ValueKind<readonly string[]> = {
  name: 'rules',
  schema: { anyOf: [{ type: 'string' }, { type: 'array', items: { type: 'string' } }] },
  parse(raw, expand) {
    const parts: unknown[] = [raw].flat();
    const words = parts.flatMap((part) => (typeof part === 'string' ? expand(part).split(/\s+/) : [])).filter(Boolean);
    if (words.length === 0 || parts.some((part) => typeof part !== 'string')) {
      throw new BadValue('ACL rules in quotes, such as "~app:* +@all -@dangerous"');
    }
    if (words.some((word) => PASSWORD_RULE.test(word))) {
      throw new BadValue('no password, nopass, resetpass or reset: the password comes from passwordFile or password');
    }
    // CONFIG REWRITE writes patterns unquoted, and Redis could not start from a line with a quote in it.
    if (words.some((word) => /["'\p{Cc}\uFFFD]/u.test(word))) throw new BadValue('UTF-8 text with no quote in it');
    return words;
  },
};

const FIELDS = {
  rules: setting('rules', rules, 'What the user may do, as for ACL SETUSER.'),
  password: setting('password', password, "The user's password."),
  passwordFile: setting('passwordFile', path, "File that holds the user's password."),
  previousPasswordFile: setting(
    'previousPasswordFile',
    path,
    'File with a password that still works. It may be absent.',
  ),
};
const KEYS = Object.keys(FIELDS);

/** YAML reads "key:value" without a space as a key, and so what follows a comma in braces. Neither may show a password. */
function unknownKey(name: string, hasValue: boolean): BadValue {
  const shown = name.replace(/[:=\s].*/s, '').slice(0, 60);
  if (!hasValue && !KEYS.includes(shown)) {
    return new BadValue(`only the keys ${KEYS.join(', ')}, with quotes around a value that has a comma`);
  }
  return new BadValue(`"${nearest(shown, KEYS)}" or another known key, not "${shown}"`);
}

function knownKeys(raw: unknown): Map<string, unknown> {
  if (!isMapping(raw)) throw new BadValue('the keys rules and passwordFile');
  const given = new Map<string, unknown>();
  for (const [name, value] of Object.entries(raw)) {
    const key = KEYS.find((known) => normalizeKey(known) === normalizeKey(name));
    const hasValue = value !== null && value !== '';
    if (!key) throw unknownKey(name, hasValue);
    if (hasValue) given.set(key, value);
  }
  return given;
}

/** A relative path starts from `folder`. Throws BadValue. */
export function parseUser(name: string, raw: unknown, expand: Expand, folder = '.'): DeclaredUser {
  if (name === 'default') {
    throw new BadValue(
      'another name than "default", whose password is redisPassword. To restrict it, set redisUser and give Redis a "user default" line',
    );
  }
  if (!USER_NAME.test(name)) {
    const shown = JSON.stringify(name.slice(0, 64));
    throw new BadValue(`a name of up to 128 letters, digits, dots, underscores, hyphens and @, not ${shown}`);
  }
  const inFolder: Expand = (text) => {
    const file = expand(text).trim();
    return file && !isAbsolute(file) ? resolve(folder, file) : file;
  };
  return parsePart(`"${name}"`, () => {
    const given = knownKeys(raw);
    const read = <T>(key: string, kind: ValueKind<T>, fill: Expand): T | undefined =>
      given.has(key) ? parsePart(`its ${key}`, () => kind.parse(given.get(key), fill)) : undefined;
    const user = {
      rules: parsePart('its rules', () => rules.parse(given.get('rules'), expand)),
      password: read('password', password, expand),
      passwordFile: read('passwordFile', path, inFolder),
      previousPasswordFile: read('previousPasswordFile', path, inFolder),
    };
    if ((user.password === undefined) === (user.passwordFile === undefined)) {
      throw new BadValue('either a passwordFile or a password');
    }
    return user;
  });
}

const users: ValueKind<Readonly<Record<string, DeclaredUser>>> = {
  name: 'users',
  schema: {
    type: 'object',
    additionalProperties: {
      type: 'object',
      required: ['rules'],
      additionalProperties: false,
      properties: Object.fromEntries(Object.values(FIELDS).map((field) => [field.key, schemaOf(field)])),
    },
  },
  parse(raw, expand) {
    const value = parseIfJson(raw);
    if (!isMapping(value)) {
      throw new BadValue('a name for each user, as in {"app": {"rules": "~* +@read", "passwordFile": "/secrets/app"}}');
    }
    return Object.fromEntries(Object.entries(value).map(([name, each]) => [name, parseUser(name, each, expand)]));
  },
};

export const userSettings = {
  users: setting('users', users, "Applications' ACL users by name, each with rules and a passwordFile.", {
    live: true,
  }),
  usersFile: setting('usersFile', path, 'YAML file with more ACL users. It is watched, and may be absent.', {
    live: true,
  }),
};
