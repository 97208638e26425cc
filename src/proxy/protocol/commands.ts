/** What the proxy knows of each command. Most of it comes from the primary's COMMAND, so that modules are covered. */
import { requestFrame, requestWords, shortNameOf, type Frame } from './frame.ts';

/**
 * - `read`: may be sent twice. That includes the commands that only set up their own connection.
 * - `write`: may not be sent twice, and its reply waits for a barrier.
 * - `other`: may not be sent twice, and changes no data, as with PUBLISH or CONFIG SET.
 */
export type Effect = 'read' | 'write' | 'other';

export interface CommandFacts {
  /** In lower case, and with its subcommand as in `client|setname`. */
  readonly name: string;
  readonly effect: Effect;
  readonly blocks: boolean;
  /** The command changes its connection, and so the proxy must follow what comes of it. */
  readonly isForConnection: boolean;
  /** The command is followed, rewritten or remembered in some way. All others are only counted. */
  readonly isSpecial: boolean;
  readonly hasSubcommands: boolean;
  readonly isSubcommand: boolean;
}

const names = (list: string): ReadonlySet<string> => new Set(list.trim().split(/\s+/));

/** Each of these holds for its connection until it is sent again. */
export const CONNECTION_SETTINGS = names(`
  auth select readonly readwrite client|setname client|setinfo client|no-evict client|no-touch client|capa
  client|tracking client|import-source`);
export const SUBSCRIPTION_COMMANDS = names('subscribe unsubscribe psubscribe punsubscribe ssubscribe sunsubscribe');
export const SCANS = names('scan hscan sscan zscan');
/** A script's error may come after it has written, or be of its own making. */
export const SCRIPTS = names('eval evalsha eval_ro evalsha_ro fcall fcall_ro');
export const WAITS = names('wait waitaof');
/** After these, Redis speaks the replication protocol. */
export const SYNCS = names('sync psync');

const FOR_CONNECTION = new Set([
  ...CONNECTION_SETTINGS,
  ...SUBSCRIPTION_COMMANDS,
  ...names('hello reset quit monitor multi exec discard watch unwatch client|reply client|caching client|id'),
]);
const SPECIAL = new Set([
  ...FOR_CONNECTION,
  ...SCANS,
  ...SCRIPTS,
  ...WAITS,
  ...SYNCS,
  ...names('script|load script|flush client|kill client|unblock replconf'),
]);

/** COMMAND does not mark these as read-only, though nothing comes of repeating them. */
const REPEATABLE = new Set([
  ...[...FOR_CONNECTION].filter((name) => name !== 'exec'),
  ...WAITS,
  ...names(`
    ping echo time info role lastsave command pubsub config|get script|load script|exists function|list function|dump
    client|list client|info client|getname client|getredir client|trackinginfo acl|whoami module|list`),
]);
const NO_DATA = names('publish spublish client script config acl cluster function|kill function|stats');
/** Redis 6.2 lists no subcommands. */
const WITH_SUBCOMMANDS = names('client script config acl module');

/** One entry of the reply to COMMAND. */
type CommandEntry = readonly [
  name: string,
  arity: number,
  flags: readonly string[],
  firstKey: number,
  lastKey: number,
  step: number,
  categories: readonly string[],
  tips?: unknown,
  keys?: unknown,
  subcommands?: readonly CommandEntry[],
];

function effectOf(name: string, flags: readonly string[], categories: readonly string[]): Effect {
  const [container = name] = name.split('|');
  if (flags.includes('write')) return 'write';
  if (flags.includes('readonly') || REPEATABLE.has(name) || REPEATABLE.has(container)) return 'read';
  if (NO_DATA.has(name) || NO_DATA.has(container) || categories.includes('@admin')) return 'other';
  // Scripts, EXEC, a module's command without flags, and any command that is unknown.
  return 'write';
}

function factsOf(name: string, entry?: CommandEntry): CommandFacts {
  const [, , flags = [], , , , categories = [], , , subcommands = []] = entry ?? [];
  const blocks = categories.includes('@blocking') || flags.includes('blocking') || WAITS.has(name);
  return {
    name,
    effect: effectOf(name, flags, categories),
    blocks,
    isForConnection: FOR_CONNECTION.has(name),
    isSpecial: SPECIAL.has(name) || blocks,
    hasSubcommands: subcommands.length > 0 || WITH_SUBCOMMANDS.has(name),
    isSubcommand: name.includes('|'),
  };
}

export const UNKNOWN_COMMAND = factsOf('');

export class CommandTable {
  private readonly byName = new Map<string, CommandFacts>();
  /** The commands without subcommands, by `shortNameOf`. Most requests are found here, with no string made. */
  private readonly byShortName = new Map<number, CommandFacts>();

  constructor() {
    for (const name of [...SPECIAL, ...REPEATABLE, ...NO_DATA, ...WITH_SUBCOMMANDS]) this.add(factsOf(name));
  }

  /** Takes in a reply to COMMAND. */
  learn(reply: unknown): void {
    for (const entry of reply as readonly CommandEntry[]) {
      this.add(factsOf(entry[0].toLowerCase(), entry));
      this.learn(entry[9] ?? []);
    }
  }

  /** Redis does not answer an empty request. The frame may be the first part of a request. */
  commandOf(frame: Frame, isWhole: boolean): CommandFacts | 'empty' | 'unreadable' {
    const known = this.byShortName.get(shortNameOf(frame));
    if (known) return known;
    const words = requestWords(frame, 1);
    if (words === null || (words.length === 0 && !isWhole)) return 'unreadable';
    if (words[0] === undefined) return 'empty';
    const command = this.find(words[0]);
    if (!command || command.isSubcommand) return UNKNOWN_COMMAND;
    if (!command.hasSubcommands) return command;
    const subcommand = requestWords(frame, 2)?.[1];
    if (subcommand === undefined) return isWhole ? command : 'unreadable';
    return this.find(`${command.name}|${subcommand}`) ?? command;
  }

  private find(name: string): CommandFacts | undefined {
    return this.byName.get(name.toLowerCase());
  }

  private add(command: CommandFacts): void {
    this.byName.set(command.name, command);
    const shortName = shortNameOf(requestFrame([command.name]));
    if (shortName === 0 || command.hasSubcommands) this.byShortName.delete(shortName);
    else this.byShortName.set(shortName, command);
  }
}
