import type { RespVersion, SentinelReply } from './reply.ts';
import type { SentinelSubscriptions } from './subscriptions.ts';

/** The state of one connection, which commands read and change. */
export interface ClientSession {
  readonly id: number;
  readonly address: string;
  readonly localAddress: string;
  readonly openedAtMs: number;
  readonly subscriptions: SentinelSubscriptions;
  activeAtMs: number;
  /** Such as `client|list`. */
  lastCommand: string | null;
  protocol: RespVersion;
  name: string | null;
  readonly library: { name: string; version: string };
  tracking: ClientTracking | null;
  noEvict: boolean;
  /** How many of the next replies are dropped, as set by CLIENT REPLY. */
  repliesToSkip: number;
  /** The client has given the port's password. Always false on a port without a password. */
  authenticated: boolean;
  /** The client has logged in as a declared ACL user, which lets it read and no more. */
  isDeclaredUser: boolean;
  quitting: boolean;
  /** Closes the connection in its next turn, so that killing thousands of clients does not block the agent. */
  close(): void;
}

/** The options of CLIENT TRACKING. */
export interface ClientTracking {
  readonly mode: 'bcast' | 'optin' | 'optout' | null;
  readonly noLoop: boolean;
  /** A client's id, or 0 for none. */
  readonly redirect: number;
  readonly prefixes: readonly string[];
  /** CLIENT CACHING has been sent, and holds for the next command. */
  caching: boolean;
}

/** What commands may know of all the port's connections. */
export interface PortConnections {
  readonly size: number;
  readonly stats: Readonly<PortStats>;
  /** Oldest first, without those that are closing. */
  sessions(): ClientSession[];
}

/** Counters for INFO, since the agent's start. */
export interface PortStats {
  accepted: number;
  rejected: number;
  commands: number;
  inputBytes: number;
  outputBytes: number;
}

/** A reply that is not ready yet. The client's later requests wait for it. */
export interface DeferredReply {
  readonly ready: Promise<unknown>;
  /** Called just before the reply is sent, so that the answer is up to date. */
  answer(): SentinelReply;
}

export interface SentinelCommand {
  /** The least and the most arguments after the command's name. */
  readonly arity: readonly [number, number];
  readonly subcommands?: SentinelCommands;
  run(args: readonly string[], session: ClientSession): SentinelReply | DeferredReply;
}

export type SentinelCommands = Readonly<Record<string, SentinelCommand>>;

export function isDeferred(reply: SentinelReply | DeferredReply): reply is DeferredReply {
  return typeof reply === 'object' && reply !== null && 'ready' in reply;
}

export function command(least: number, most: number, run: SentinelCommand['run']): SentinelCommand {
  return { arity: [least, most], run };
}
