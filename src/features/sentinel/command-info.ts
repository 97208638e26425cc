/** COMMAND and its subcommands. */
import { entryFor, isSubcommand, namesInCategory, wordsOf, type CommandCatalog, type CommandEntry } from './catalog.ts';
import { containerCommand } from './dispatch.ts';
import { matchesGlob, MAX_PATTERN_BYTES } from './glob.ts';
import { error, map, set, status, SYNTAX_ERROR, type SentinelReply } from './reply.ts';
import { MAX_WORDS } from './request.ts';
import { command, type SentinelCommand } from './session.ts';

/**
 * Bounds a reply to COMMAND INFO, which describes all subcommands again each time that a name is repeated. A request
 * without repeats stays below this.
 */
const MAX_DESCRIBED = 2 * MAX_WORDS;

export function commandCommand(catalog: () => CommandCatalog): SentinelCommand {
  const topLevel = (): CommandEntry[] => [...catalog().values()].filter((entry) => !isSubcommand(entry));
  const named = (names: readonly string[]): (CommandEntry | undefined)[] =>
    names.length === 0 ? topLevel() : names.map((name) => catalog().get(name.toLowerCase()));
  const keys = command(1, Infinity, (words) =>
    error(entryFor(catalog(), words) ? 'ERR The command has no key arguments' : 'ERR Invalid command specified'),
  );
  const subcommands = {
    count: command(0, 0, () => topLevel().length),
    info: command(0, Infinity, (names) => describeAll(named(names))),
    docs: command(0, Infinity, (names) => docs([...new Set(named(names))].filter((entry) => entry !== undefined))),
    list: command(0, Infinity, (args) => list(args, catalog())),
    getkeys: keys,
    getkeysandflags: keys,
  };
  return containerCommand('command', subcommands, () => describeAll(topLevel()));
}

function describeAll(entries: readonly (CommandEntry | undefined)[]): SentinelReply {
  const count = entries.reduce((sum, entry) => sum + 1 + (entry?.subcommands.length ?? 0), 0);
  if (count > MAX_DESCRIBED) return error(`ERR a reply may describe ${MAX_DESCRIBED} commands and subcommands`);
  return entries.map((entry) => (entry ? describe(entry) : null));
}

function describe(entry: CommandEntry): SentinelReply {
  const [least, most] = entry.command.arity;
  const words = least + (isSubcommand(entry) ? 2 : 1);
  const [firstKey, lastKey, keyStep, keySpecs] = [0, 0, 0, set([])];
  return [
    entry.name,
    least === most ? words : -words,
    set(wordsOf(entry.flags).map(status)),
    firstKey,
    lastKey,
    keyStep,
    set(wordsOf(entry.categories).map((category) => status(`@${category}`))),
    set(wordsOf(entry.tips)),
    keySpecs,
    entry.subcommands.length > 0 ? entry.subcommands.map(describe) : set([]),
  ];
}

function docs(entries: readonly CommandEntry[]): SentinelReply {
  const about = ({ name, summary, subcommands }: CommandEntry): SentinelReply =>
    map({ summary, group: groupOf(name), ...(subcommands.length > 0 && { subcommands: docs(subcommands) }) });
  return map(Object.fromEntries(entries.map((entry) => [entry.name, about(entry)])));
}

function groupOf(name: string): string {
  if (name.startsWith('sentinel')) return 'sentinel';
  if (/subscribe$|^publish$/.test(name)) return 'pubsub';
  return /^(auth|hello|quit|ping|client)/.test(name) ? 'connection' : 'server';
}

function list(args: readonly string[], catalog: CommandCatalog): SentinelReply {
  const names = [...catalog.keys()];
  if (args.length === 0) return names;
  const [option, kind, value = ''] = args.map((arg) => arg.toLowerCase());
  if (option !== 'filterby' || args.length !== 3) return SYNTAX_ERROR;
  if (kind === 'module') return [];
  if (kind === 'aclcat') return namesInCategory(catalog, value);
  if (kind !== 'pattern') return SYNTAX_ERROR;
  if (value.length > MAX_PATTERN_BYTES) return error(`ERR a pattern may have ${MAX_PATTERN_BYTES} bytes`);
  return names.filter((name) => matchesGlob(value, name));
}
