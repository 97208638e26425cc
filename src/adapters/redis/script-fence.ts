/** Redis 6.2 ignores `min-replicas-to-write` for scripts, so on that version a fenced primary is paused too. */
import { FENCED, type DesiredRedisState } from '../../core/model/redis.ts';
import type { RedisCommand } from './client.ts';
import type { RedisServerInfo } from './handshake.ts';

/**
 * Holds scripts for 5 minutes. Each poll renews the pause, and polls are at most 4 minutes apart. Plain writes are not
 * held, because the fence refuses them first.
 */
export const HOLD_SCRIPTS: RedisCommand = ['CLIENT', 'PAUSE', 300_000, 'WRITE'];

export type ScriptPauseAction = 'hold' | 'release' | null;

export class ScriptFence {
  /** The run id of the present Redis if it is a 6.2, or else null. */
  private runId: string | null = null;
  private action: ScriptPauseAction = null;
  private steers = 0;

  /** A Redis 6.2 that is new to this agent starts with a release, since an earlier agent may have left it paused. */
  onServer({ runId, version }: RedisServerInfo): void {
    this.runId = version.startsWith('6.') ? runId : null;
    this.action = this.runId === null ? null : 'release';
  }

  /** The run id of the Redis whose scripts are held, if any. */
  get holding(): string | null {
    return this.action === 'hold' ? this.runId : null;
  }

  /** Gives the action to send with a desired state. A release is repeated with later states until `done` is called. */
  steer(runId: string, desired: DesiredRedisState): { readonly action: ScriptPauseAction; readonly done: () => void } {
    const steer = ++this.steers;
    if (runId === this.runId) {
      // A standby's primary is not paused. As a replica its Redis refuses scripts' writes, and a pause would hold back
      // the stream from its source.
      const fenced = desired.kind === 'primary' && desired.minReplicas === FENCED && !desired.source;
      this.action = fenced ? 'hold' : this.action && 'release';
    }
    const done = (): void => {
      if (steer === this.steers && runId === this.runId && this.action === 'release') this.action = null;
    };
    return { action: this.action, done };
  }
}
