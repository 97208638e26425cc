/** What COMMAND and ACL report about each command. Flags, categories and tips are those of a real Sentinel. */
import type { SentinelCommand, SentinelCommands } from './session.ts';

/** Each field is a list of words, separated by spaces. */
interface Traits {
  readonly flags: string;
  readonly categories: string;
  readonly tips?: string;
}

export interface CommandEntry extends Traits {
  /** Such as `client|list`. */
  readonly name: string;
  readonly summary: string;
  readonly command: SentinelCommand;
  readonly subcommands: readonly CommandEntry[];
}

/** Commands and subcommands by name. */
export type CommandCatalog = ReadonlyMap<string, CommandEntry>;

const ANY_TIME = 'loading stale';
const NO_SCRIPT = `noscript ${ANY_TIME}`;
const DANGEROUS = 'admin slow dangerous';
const VARIES = 'nondeterministic_output';
const UNORDERED = 'nondeterministic_output_order';
const ALL_NODES = 'request_policy:all_nodes response_policy:all_succeeded';
const ALL_SHARDS = 'request_policy:all_shards';

const CONTAINER = { flags: '', categories: 'slow' };
const HELP = { flags: ANY_TIME, categories: 'slow' };
const HANDSHAKE = { flags: `${NO_SCRIPT} fast no_auth allow_busy`, categories: 'fast connection' };
const PUBSUB = { flags: `pubsub ${NO_SCRIPT}`, categories: 'pubsub slow' };
const ACL = { flags: NO_SCRIPT, categories: 'slow' };
const ACL_ADMIN = { flags: `admin ${NO_SCRIPT}`, categories: DANGEROUS };
const CLIENT = { flags: NO_SCRIPT, categories: 'slow connection' };
const CLIENT_ADMIN = { flags: `admin ${NO_SCRIPT}`, categories: `${DANGEROUS} connection` };
const COMMAND = { flags: ANY_TIME, categories: 'slow connection' };
const SENTINEL = { flags: 'admin', categories: DANGEROUS };
const REFUSED = 'Refused by redis-autopilot.';

const DESCRIPTIONS: Readonly<Record<string, readonly [Traits, string]>> = {
  auth: [HANDSHAKE, "Gives the port's password."],
  hello: [HANDSHAKE, 'Chooses the protocol, and may give a password and a name.'],
  quit: [HANDSHAKE, 'Ends this connection.'],
  ping: [
    { flags: 'fast', categories: 'fast connection', tips: `${ALL_SHARDS} response_policy:all_succeeded` },
    'Answers PONG.',
  ],
  role: [{ flags: `${NO_SCRIPT} fast`, categories: 'admin fast dangerous' }, 'Gives the role and the master name.'],
  info: [
    { flags: ANY_TIME, categories: 'slow dangerous', tips: `${VARIES} ${ALL_SHARDS} response_policy:special` },
    'Gives figures of the agent and the group.',
  ],
  shutdown: [{ flags: `admin ${NO_SCRIPT} no_multi allow_busy`, categories: DANGEROUS }, REFUSED],
  publish: [{ flags: `pubsub ${ANY_TIME} fast`, categories: 'pubsub fast' }, REFUSED],
  subscribe: [PUBSUB, 'Starts the events of these channels.'],
  psubscribe: [PUBSUB, 'Starts the events that match these patterns.'],
  unsubscribe: [PUBSUB, 'Stops the events of these channels.'],
  punsubscribe: [PUBSUB, 'Stops the events that match these patterns.'],

  acl: [CONTAINER, "Asks about the port's one user."],
  'acl|cat': [ACL, 'Names the categories, or the commands in one.'],
  'acl|deluser': [{ ...ACL_ADMIN, tips: ALL_NODES }, REFUSED],
  'acl|dryrun': [ACL_ADMIN, 'Checks the user, name and number of arguments of a command.'],
  'acl|genpass': [ACL, 'Makes a random password.'],
  'acl|getuser': [ACL_ADMIN, 'Describes the user, without its password.'],
  'acl|help': [HELP, 'Names the subcommands.'],
  'acl|list': [ACL_ADMIN, 'Describes the user in one line, without its password.'],
  'acl|load': [ACL_ADMIN, REFUSED],
  'acl|log': [ACL_ADMIN, 'Gives an empty list.'],
  'acl|save': [{ ...ACL_ADMIN, tips: ALL_NODES }, REFUSED],
  'acl|setuser': [{ ...ACL_ADMIN, tips: ALL_NODES }, REFUSED],
  'acl|users': [ACL_ADMIN, 'Names the one user.'],
  'acl|whoami': [ACL, 'Gives "default".'],

  client: [CONTAINER, "Asks about or changes the port's connections."],
  'client|caching': [CLIENT, 'Is checked and kept. The port has no keys.'],
  'client|getname': [CLIENT, "Gives this connection's name."],
  'client|getredir': [CLIENT, 'Gives the id that tracking is redirected to.'],
  'client|help': [COMMAND, 'Names the subcommands.'],
  'client|id': [CLIENT, "Gives this connection's id."],
  'client|info': [{ ...CLIENT, tips: VARIES }, 'Describes this connection.'],
  'client|kill': [CLIENT_ADMIN, "Ends connections. Ending others takes the port's password."],
  'client|list': [{ ...CLIENT_ADMIN, tips: VARIES }, 'Describes the connections, oldest first.'],
  'client|no-evict': [CLIENT_ADMIN, 'Sets a flag that CLIENT LIST shows.'],
  'client|pause': [CLIENT_ADMIN, REFUSED],
  'client|reply': [CLIENT, 'Turns replies on or off, or skips one.'],
  'client|setinfo': [{ ...CLIENT, tips: ALL_NODES }, "Notes the name or version of the client's library."],
  'client|setname': [{ ...CLIENT, tips: ALL_NODES }, 'Names this connection.'],
  'client|tracking': [CLIENT, 'Is checked and kept. The port has no keys.'],
  'client|trackinginfo': [CLIENT, 'Gives the options of tracking.'],
  'client|unblock': [CLIENT_ADMIN, 'Gives 0, since no client is blocked.'],
  'client|unpause': [CLIENT_ADMIN, 'Gives OK, since no client is paused.'],

  command: [{ ...COMMAND, tips: UNORDERED }, 'Describes every command.'],
  'command|count': [COMMAND, 'Counts the commands.'],
  'command|docs': [{ ...COMMAND, tips: UNORDERED }, 'Says what commands do.'],
  'command|getkeys': [COMMAND, 'Gives an error, since no command has keys.'],
  'command|getkeysandflags': [COMMAND, 'Gives an error, since no command has keys.'],
  'command|help': [COMMAND, 'Names the subcommands.'],
  'command|info': [{ ...COMMAND, tips: UNORDERED }, 'Describes these commands.'],
  'command|list': [{ ...COMMAND, tips: UNORDERED }, 'Names commands and subcommands.'],

  sentinel: [SENTINEL, 'Asks about the group.'],
  'sentinel|ckquorum': [SENTINEL, 'Checks that the group could fail over.'],
  'sentinel|config': [SENTINEL, "Gives the agent's settings in a Sentinel's words. SET is refused."],
  'sentinel|debug': [SENTINEL, REFUSED],
  'sentinel|failover': [SENTINEL, "Makes a switchover. It takes the port's password."],
  'sentinel|flushconfig': [SENTINEL, REFUSED],
  'sentinel|get-master-addr-by-name': [SENTINEL, "Gives the primary's host and port."],
  'sentinel|get-primary-addr-by-name': [SENTINEL, "Gives the primary's host and port."],
  'sentinel|help': [HELP, 'Names the subcommands.'],
  'sentinel|info-cache': [SENTINEL, "Gives what the agent knows of each member's Redis, as lines of INFO."],
  'sentinel|is-master-down-by-addr': [SENTINEL, REFUSED],
  'sentinel|is-primary-down-by-addr': [SENTINEL, REFUSED],
  'sentinel|master': [SENTINEL, 'Describes the primary.'],
  'sentinel|masters': [SENTINEL, 'Describes the primary, in a list of one.'],
  'sentinel|monitor': [SENTINEL, REFUSED],
  'sentinel|myid': [SENTINEL, "Gives this agent's id."],
  'sentinel|pending-scripts': [SENTINEL, 'Gives an empty list.'],
  'sentinel|primaries': [SENTINEL, 'Describes the primary, in a list of one.'],
  'sentinel|primary': [SENTINEL, 'Describes the primary.'],
  'sentinel|remove': [SENTINEL, REFUSED],
  'sentinel|replicas': [SENTINEL, 'Describes the announced replicas.'],
  'sentinel|reset': [SENTINEL, REFUSED],
  'sentinel|sentinels': [SENTINEL, 'Describes the other agents.'],
  'sentinel|set': [SENTINEL, REFUSED],
  'sentinel|simulate-failure': [SENTINEL, REFUSED],
  'sentinel|slaves': [SENTINEL, 'Describes the announced replicas.'],
};

export function catalogOf(commands: SentinelCommands): CommandCatalog {
  const entries = entriesOf(commands, '').flatMap((entry) => [entry, ...entry.subcommands]);
  return new Map(entries.map((entry) => [entry.name, entry]));
}

/** The command or subcommand that a request of these words would run. */
export function entryFor(catalog: CommandCatalog, [first = '', second]: readonly string[]): CommandEntry | undefined {
  const entry = catalog.get(first.toLowerCase());
  if (!entry || isSubcommand(entry)) return undefined;
  return entry.subcommands.length > 0 && second !== undefined ? catalog.get(`${first}|${second}`.toLowerCase()) : entry;
}

export function namesInCategory(catalog: CommandCatalog, category: string): string[] {
  const wanted = category.toLowerCase();
  return [...catalog.values()].filter(({ categories }) => wordsOf(categories).includes(wanted)).map(({ name }) => name);
}

export function isSubcommand({ name }: CommandEntry): boolean {
  return name.includes('|');
}

export function wordsOf(list = ''): string[] {
  return list === '' ? [] : list.split(' ');
}

function entriesOf(commands: SentinelCommands, prefix: string): CommandEntry[] {
  return Object.entries(commands).map(([word, command]) => {
    const name = prefix + word;
    const description = DESCRIPTIONS[name];
    if (!description) throw new Error(`The catalog lacks the command ${name}.`);
    const [traits, summary] = description;
    return { ...traits, name, summary, command, subcommands: entriesOf(command.subcommands ?? {}, `${name}|`) };
  });
}
