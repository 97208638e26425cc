import type { Protocol, Reply } from './reply.ts';
import type { Subscriptions } from './subscriptions.ts';

/** What one connection has told us. */
export interface Session {
  readonly id: number;
  readonly address: string;
  readonly localAddress: string;
  readonly openedAtMs: number;
  readonly subscriptions: Subscriptions;
  activeAtMs: number;
  /** Such as `client|list`. */
  lastCommand: string | null;
  protocol: Protocol;
  name: string | null;
  readonly library: { name: string; version: string };
  tracking: Tracking | null;
  noEvict: boolean;
  /** How many of the coming replies it does not want, by CLIENT REPLY. */
  unwantedReplies: number;
  /** It has given the port's password. Never so on a port that has none. */
  authenticated: boolean;
  quitting: boolean;
  /** Ends the connection in its own turn, so that ending thousands holds nothing up. */
  close(): void;
}

/** The options of CLIENT TRACKING. */
export interface Tracking {
  readonly mode: 'bcast' | 'optin' | 'optout' | null;
  readonly noLoop: boolean;
  /** A client's id, or 0 for none. */
  readonly redirect: number;
  readonly prefixes: readonly string[];
  /** CLIENT CACHING has been sent, and holds for the next command. */
  caching: boolean;
}

/** What commands may know of all the port's connections. */
export interface Connections {
  readonly size: number;
  readonly totals: Readonly<Totals>;
  /** Oldest first, without those that are closing. */
  sessions(): Session[];
}

/** Since the agent's start. */
export interface Totals {
  accepted: number;
  rejected: number;
  commands: number;
  inputBytes: number;
  outputBytes: number;
}

/** A reply that takes a while. The client's later requests wait for it. */
export interface Deferred {
  readonly ready: Promise<unknown>;
  /** Asked when the reply is due to be sent, so that it is as fresh as any other. */
  answer(): Reply;
}

export interface Command {
  /** The least and the most words after its name. */
  readonly arity: readonly [number, number];
  readonly subcommands?: Commands;
  run(args: readonly string[], session: Session): Reply | Deferred;
}

export type Commands = Readonly<Record<string, Command>>;

export function isDeferred(reply: Reply | Deferred): reply is Deferred {
  return typeof reply === 'object' && reply !== null && 'ready' in reply;
}

export function command(least: number, most: number, run: Command['run']): Command {
  return { arity: [least, most], run };
}
