/**
 * The ACL command. The port has one user, `default`. Anyone may be able to read, so no reply holds a password's hash.
 */
import { randomBytes } from 'node:crypto';
import { entryFor, isSubcommand, namesInCategory, wordsOf, type CommandCatalog } from './catalog.ts';
import { truncate, containerCommand, wrongArity } from './dispatch.ts';
import { REFUSED } from './refusals.ts';
import { error, map, NOT_AN_INTEGER, OK, set, type SentinelReply } from './reply.ts';
import { asInteger } from './request.ts';
import { command, type SentinelCommand } from './session.ts';

const USER = 'default';
const MAX_PASSWORD_BITS = 4096;
const CATEGORIES = wordsOf(
  'keyspace read write set sortedset list hash string bitmap hyperloglog geo stream pubsub admin fast slow blocking ' +
    'dangerous connection transaction scripting',
);

export function aclCommand(catalog: () => CommandCatalog, hasPassword: () => boolean): SentinelCommand {
  const flags = (): string[] => ['on', ...(hasPassword() ? [] : ['nopass']), 'sanitize-payload'];
  const user = (): SentinelReply =>
    map({ flags: set(flags()), passwords: [], commands: '+@all', keys: '~*', channels: '&*', selectors: [] });
  return containerCommand('acl', {
    whoami: command(0, 0, () => USER),
    users: command(0, 0, () => [USER]),
    list: command(0, 0, () => [`user ${USER} ${flags().join(' ')} ~* &* +@all`]),
    getuser: command(1, 1, ([name]) => (name === USER ? user() : null)),
    cat: command(0, 1, ([category]) => {
      if (category === undefined) return CATEGORIES;
      if (!CATEGORIES.includes(category.toLowerCase())) return error(`ERR Unknown category '${truncate(category)}'`);
      return namesInCategory(catalog(), category);
    }),
    log: command(0, 1, ([word = '0']) => (/^reset$/i.test(word) ? OK : asInteger(word) === null ? NOT_AN_INTEGER : [])),
    genpass: command(0, 1, ([bits = '256']) => makePassword(asInteger(bits))),
    dryrun: command(2, Infinity, (args) => dryRun(args, catalog())),
    ...REFUSED.acl,
  });
}

function makePassword(bits: number | null): SentinelReply {
  if (bits === null) return NOT_AN_INTEGER;
  if (bits <= 0 || bits > MAX_PASSWORD_BITS) {
    const range = `a positive number up to ${MAX_PASSWORD_BITS}`;
    return error(`ERR ACL GENPASS argument must be the number of bits for the output password, ${range}`);
  }
  const digits = Math.ceil(bits / 4);
  return randomBytes(digits).toString('hex').slice(0, digits);
}

function dryRun([user = '', ...words]: readonly string[], catalog: CommandCatalog): SentinelReply {
  if (user !== USER) return error(`ERR User '${truncate(user)}' not found`);
  const entry = entryFor(catalog, words);
  if (!entry) return error(`ERR Command '${truncate(words[0] ?? '')}' not found`);
  return wrongArity(entry.name, entry.command, words.length - (isSubcommand(entry) ? 2 : 1)) ?? OK;
}
