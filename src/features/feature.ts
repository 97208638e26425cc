/**
 * A feature runs beside the member, and affects the core only through the `observe…` functions, `load` and
 * `findBackup`. To add one, give it a folder here whose `feature.ts` exports a `StartFeature`, and add that to the list
 * in agent/features.ts.
 */
import type { RedisPlan } from '../adapters/redis-conf/plan.ts';
import type { Route } from '../adapters/http/server.ts';
import type { PeerConnection } from '../adapters/peers/handshake.ts';
import type { RedisCommand, RedisReply } from '../adapters/redis/client.ts';
import type { Store } from '../adapters/store/store.ts';
import type { Logger } from '../base/log.ts';
import type { MemberAnswer } from '../client/group-status.ts';
import type { LocalStatus } from '../client/local-status.ts';
import type { Settings } from '../config/schema.ts';
import type { NewestBackup, Observation } from '../core/io.ts';
import type { Endpoint } from '../core/model/redis.ts';
import type { MemberStatus, Trouble, TroubleCode } from '../core/model/status.ts';

/** Runs once the agent's ports are open, and before Redis is touched. A `UserError` stops the agent's start. */
export type StartFeature = (context: FeatureContext) => Feature | Promise<Feature>;

/** The stages of an agent's life, in the order in which they come. A feature implements those that it needs. */
export interface Feature {
  /** A supervised Redis is about to be started for the first time. A `UserError` stops the agent's start. */
  beforeRedisStart?(): Promise<void>;
  /** Redis has been started. The member's first step waits for the promise. */
  beforeFirstStep?(): Promise<void>;
  /** Every feature is ready, and the first step follows at once. */
  onRunning?(): void;
  /**
   * A signal has asked the running member to stop. The member hands over and leaves only after the promise resolves.
   */
  beforeStop?(): Promise<void>;
  /** The member has taken its last step. The features and Redis stop in parallel. A feature gets three seconds. */
  stop?(): void | Promise<void>;
  /** The agent is done with Redis and the store, and exits next. `wasOrderly` is false after a detach or a failure. */
  afterStop?(wasOrderly: boolean): Promise<void>;

  /** Fills the parked Redis from a backup; null asks for the newest. One feature at most may implement it. */
  load?(backup: string | null): Promise<'loaded' | 'none'>;
  /** The newest backup that this very group has made, or null if it has none. */
  findBackup?(): Promise<NewestBackup | null>;
  /** What an upgrade of the agent must wait for, such as "the onChange hook is running", or null. */
  busyWith?(): string | null;
  /** Whether this is the name and a password of a declared ACL user. */
  isUserLogin?(name: string, password: string): boolean;
  /** The fields that this feature adds to `/status`. */
  statusFields?(): Omit<LocalStatus, keyof MemberStatus>;
}

/** What an agent that an upgrade has started knows of the time before it. */
export interface Inheritance {
  /** The last status of the agent that the upgrade was to replace. That may be of another release. */
  readonly status: MemberStatus;
  /** A new agent has had Redis since then, and has failed. What it did meanwhile is not known. */
  readonly isAfterFailure: boolean;
}

/**
 * What a feature may use of the agent. Status listeners run after a step's actions have gone out, so they delay no
 * failover. A listener that throws is logged, and stays registered.
 */
export interface FeatureContext {
  /** The settings as they were when the feature started. Those marked `live` may change: see `onSettings`. */
  readonly settings: Settings;
  /** Null unless an upgrade has started this agent. */
  readonly inherited: Inheritance | null;
  readonly log: Logger;
  readonly store: Store;
  /** Aborts right after the member's last step, before `stop`. For work that must not outlast the member. */
  readonly closing: AbortSignal;
  /** Adds a route to the agent's HTTP port. */
  route(path: string, route: Route): void;

  /** The member's status at this moment. */
  status(): MemberStatus;
  /** What `/status` gives at this moment, or null while the agent starts. */
  fullStatus(): MemberAnswer | null;
  /**
   * Replaces the troubles of this code in the status; an empty list ends them. Each new reason is logged, so it should
   * not change while its cause lasts.
   */
  readonly reportTroubles: (code: TroubleCode, causes: readonly Omit<Trouble, 'code'>[]) => void;
  /** Called with the first status, and whenever more has changed than offsets, lag, lease margin and wording. */
  onStatus(listener: (status: MemberStatus) => void): void;
  /** Called after each reload, with the settings then in force. */
  onSettings(listener: (settings: Settings) => void): void;
  /** Called when the agent has connected to a Redis process that is new to it. */
  onRedisProcess(listener: (process: NewRedisProcess) => void): void;
  /** Called when one of the core's calls to the store has ended. The features' own calls are not reported. */
  onStoreCall(listener: (call: StoreCall) => void): void;
  /** Called when a proxy has opened a link to this agent. The listener owns the link. */
  onProxy(listener: (connection: PeerConnection) => void): void;

  /** Tells the core how many proxies a handover would have to wait for. */
  readonly observeProxies: (observation: Extract<Observation, { kind: 'proxies' }>) => void;
  /** Names the clients of Redis that wait for replicas on a proxy's behalf, and so are no queue workers. */
  readonly setBarrierClients: (ids: readonly number[]) => void;
  /** Tells the core where a standby's source is now, or how that source compares with the local Redis. */
  readonly observeSource: (observation: Extract<Observation, { kind: `source${string}` }>) => void;
  /** Tells the core whether this member may serve clients and become primary. */
  readonly observeFitness: (observation: Extract<Observation, { kind: 'fitness' | 'maintenance' }>) => void;

  /** Whether this is the name and a password of a declared ACL user. */
  readonly isUserLogin: (name: string, password: string) => boolean;

  /** Where the agent reaches its Redis. */
  readonly redis: Endpoint;
  /** How that Redis is configured and started. */
  readonly redisPlan: RedisPlan;
  /** Sends commands over the agent's own connection. Rejects unless Redis answered. */
  readonly askRedis: (commands: readonly RedisCommand[]) => Promise<readonly RedisReply[]>;
  /**
   * Call this before setting `maxmemory`. It shrinks the replication backlog to fit, so that Redis evicts no more than
   * it must.
   */
  readonly beforeMaxmemory: (value: string) => Promise<void>;
}

export interface NewRedisProcess {
  /** Redis runs on the configuration that the agent or `prestart` generated. */
  readonly isPrepared: boolean;
}

/** A compare-and-set that loses counts as answered. */
export type StoreCall =
  | { readonly kind: 'answered'; readonly operation: 'read' | 'write'; readonly durationMs: number }
  | { readonly kind: 'failed'; readonly operation: 'read' | 'write' | 'watch' };
