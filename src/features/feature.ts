import type { Logger } from '../base/log.ts';
import type { Decision, Observation } from '../core/io.ts';
import type { Endpoint } from '../core/model/redis.ts';
import type { MemberStatus } from '../core/model/status.ts';
import type { Route } from '../adapters/http/server.ts';
import type { RedisCommand, RedisReply } from '../adapters/redis/client.ts';
import type { Settings } from '../config/schema.ts';
import type { Store } from '../adapters/store/store.ts';

/**
 * What an add-on may know of the agent. Listeners run after a step's actions have gone out, so they delay no
 * failover; one that throws is logged and kept.
 */
export interface FeatureContext {
  /** As they were at the start. Those marked `live` may change: see `onSettings`. */
  readonly settings: Settings;
  readonly log: Logger;
  readonly store: Store;
  /** Where the agent reaches its Redis. */
  readonly redis: Endpoint;
  readonly lull: { readonly isOn: boolean; over(): Promise<void> };
  /** As of this moment. */
  status(): MemberStatus;
  /** Called with the first status, and whenever more has changed than offsets, lag, lease margin and wording. */
  onStatus(listener: (status: MemberStatus) => void): void;
  onDecision(listener: (decision: Decision) => void): void;
  /** Called after each reload, with the settings then in force. */
  onSettings(listener: (settings: Settings) => void): void;
  route(path: string, route: Route): void;
  /** Says where a standby's source is now, or what it is like. */
  readonly observeSource: (observation: Extract<Observation, { kind: 'source' | 'sourceChecked' }>) => void;
  /** Over the agent's own connection. It rejects unless Redis answered. */
  readonly askRedis: (commands: readonly RedisCommand[]) => Promise<readonly RedisReply[]>;
}

/** Something that runs beside the member and takes no part in its decisions. */
export interface Feature {
  /** Runs once Redis has been started. The member's first step waits for it. */
  beforeFirstStep?(): Promise<void>;
  /** Fills the parked Redis from a backup; null asks for the newest. */
  load?(backup: string | null): Promise<'loaded' | 'none'>;
  /** Called once the member has stopped or detached. */
  stop(): void | Promise<void>;
}

/** Runs before the member's first step. A `UserError` stops the agent's start. */
export type StartFeature = (context: FeatureContext) => Feature | Promise<Feature>;
