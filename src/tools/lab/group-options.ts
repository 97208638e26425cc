import type { Endpoint } from '../../core/model/redis.ts';
import type { Env } from './child.ts';
import type { Mode } from './host.ts';

/** A running store server, such as `startStoreServer` gives. */
export interface StoreAccess {
  readonly host: string;
  readonly port: number | null;
  env(via?: Endpoint): Env | Promise<Env>;
}

export interface HostOptions {
  /** Variables for the agent, such as `AUTOPILOT_PRIORITY`. */
  readonly env?: Env;
  /** The content of its `--config` file. */
  readonly config?: object;
  /** What follows `redis-server` on the command line. */
  readonly redisArgs?: readonly string[];
  readonly redisServer?: string;
  readonly node?: string;
  /** The path of the bundle's main.js. */
  readonly main?: string;
  readonly mode?: Mode;
}

/** What is not given is as a user would find it: three members in entrypoint mode, with default settings. */
export interface GroupOptions extends HostOptions {
  readonly main: string;
  readonly size?: number;
  /** Unique unless given. */
  readonly name?: string;
  /** Without one, the group has an embedded store of its own. */
  readonly store?: StoreAccess;
  /** Gives each host a network namespace, so that it can be cut off. It needs root. */
  readonly network?: boolean;
  /** Set as `AUTOPILOT_REDIS_PASSWORD`, and used by the lab's own clients. */
  readonly password?: string;
  /** What differs for single members, by name: redis-0, redis-1 and so on. */
  readonly members?: Readonly<Record<string, HostOptions>>;
}

/** This process's variables, less those that could point a lab's agent at somebody's real group. */
export function neutralEnv(): Env {
  return Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(AUTOPILOT_|CONSUL_|KUBE)/.test(name)));
}
