import type { RedisPlan } from '../../adapters/redis-conf/plan.ts';
import type { UserError } from '../../base/errors.ts';
import type { Logger } from '../../base/log.ts';

/**
 * What differs between entrypoint mode, in which the agent starts Redis, and sidecar mode, in which someone else does.
 */
export interface RedisMode {
  /** The Redis process was left running by an earlier agent, and may be serving. */
  readonly isAdopted: boolean;
  start(): Promise<void>;
  /** Ends the Redis process without a save. It is then restarted. */
  kill(hearsCommands: boolean): void;
  /** Redis has given a view. */
  onAnswer?(): void;
  /** The Redis process is gone. */
  onDown?(): void;
  /** `saved` says that the data is on disk already. `whenFilesAreFinal` is called once Redis writes no more to them. */
  stop(saved: boolean, whenFilesAreFinal: () => Promise<void>): Promise<void>;
  /** Leaves Redis as it is, for the next agent. */
  release(): void;
}

export interface RedisModeOptions {
  readonly plan: RedisPlan;
  readonly log: Logger;
  /** Runs before a supervised Redis is started for the first time. */
  readonly beforeFirstStart: () => Promise<void>;
  /** Whether another member holds the group's data, so that a damaged file here may be set aside. */
  readonly othersHoldData: () => boolean;
  /** Whether another member takes writes, and does not need this Redis for that. */
  readonly othersServe: () => boolean;
  /** Whether the others may be unable to take writes until this Redis is back. */
  readonly othersNeedRedis: () => boolean;
  /** Called if this Redis cannot be started, or cannot be managed. */
  readonly onFatal: (error: UserError) => void;
}
