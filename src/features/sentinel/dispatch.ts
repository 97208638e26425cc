/** Finds the command for a request, and refuses in Redis's own words, which clients match on. */
import { error, type Reply } from './reply.ts';
import { command, type Command, type Commands, type Deferred, type Session } from './session.ts';

const BEFORE_AUTH = ['auth', 'hello', 'quit'];
const WHILE_SUBSCRIBED = ['subscribe', 'psubscribe', 'unsubscribe', 'punsubscribe', 'ping', 'quit'];
const MAX_QUOTED_BYTES = 128;

export type Dispatch = (words: readonly string[], session: Session) => Reply | Deferred;

export function dispatcher(commands: Commands, requireAuth: boolean): Dispatch {
  return ([word = '', ...args], session) => {
    const name = word.toLowerCase();
    const found = find(commands, name);
    // A web page can make a browser send an HTTP request here, with commands for its body.
    if (name === 'post' || name === 'host:') session.quitting = true;
    if (!found) {
      const quoted = args.map((arg) => `'${arg}' `).join('');
      return error(`ERR unknown command '${cut(word)}', with args beginning with: ${cut(quoted)}`);
    }
    if (requireAuth && !session.authenticated && !BEFORE_AUTH.includes(name)) {
      return error('NOAUTH Authentication required.');
    }
    if (isSubscriberOnly(session) && !WHILE_SUBSCRIBED.includes(name)) {
      const allowed = 'only (P|S)SUBSCRIBE / (P|S)UNSUBSCRIBE / PING / QUIT / RESET are allowed in this context';
      return error(`ERR Can't execute '${name}': ${allowed}`);
    }
    if (session.tracking && name !== 'client') session.tracking.caching = false;
    return call(name, found, args, session);
  };
}

/** A command such as CLIENT, whose first argument says what to do. `alone` answers where there is none. */
export function family(name: string, commands: Commands, alone?: () => Reply): Command {
  const help = Object.keys(commands).map((subcommand) => `${name} ${subcommand}`.toUpperCase());
  const subcommands = { ...commands, help: command(0, 0, () => help) };
  const run: Command['run'] = ([word, ...args], session) => {
    if (word === undefined) return alone?.() ?? null;
    const found = find(subcommands, word.toLowerCase());
    if (found) return call(`${name}|${word.toLowerCase()}`, found, args, session);
    return error(`ERR unknown subcommand '${cut(word)}'. Try ${name.toUpperCase()} HELP.`);
  };
  return { ...command(alone ? 0 : 1, Infinity, run), subcommands };
}

export function wrongArity(name: string, { arity: [least, most] }: Command, count: number): Reply | null {
  return count < least || count > most ? error(`ERR wrong number of arguments for '${name}' command`) : null;
}

/** RESP2 cannot tell a reply from a message, so its subscribers do nothing else. */
export function isSubscriberOnly({ protocol, subscriptions }: Session): boolean {
  return protocol === 2 && subscriptions.size > 0;
}

function find(commands: Commands, name: string): Command | undefined {
  return Object.hasOwn(commands, name) ? commands[name] : undefined;
}

function call(name: string, found: Command, args: readonly string[], session: Session): Reply | Deferred {
  session.lastCommand = name;
  return wrongArity(name, found, args.length) ?? found.run(args, session);
}

/** As much of a client's words as an error quotes. */
export function cut(text: string): string {
  return text.slice(0, MAX_QUOTED_BYTES);
}
