/** Redis 6.2 lets a script write whatever `min-replicas-to-write` says, so there a fenced primary is paused too. */
import { FENCED, type DesiredRedisState } from '../../core/model/redis.ts';
import type { RedisCommand } from './client.ts';
import type { RedisServerInfo } from './handshake.ts';

/** Each look renews it, and looks are at most 4 minutes apart. Plain writes are refused before a pause can hold them. */
export const HOLD_SCRIPTS: RedisCommand = ['CLIENT', 'PAUSE', 300_000, 'WRITE'];

export type ScriptStep = 'hold' | 'release' | null;

export class ScriptFence {
  /** The run id of a Redis that needs this. */
  private runId: string | null = null;
  private step: ScriptStep = null;
  private steers = 0;

  /** An earlier agent may have left it paused. */
  meet({ runId, version }: RedisServerInfo): void {
    this.runId = version.startsWith('6.') ? runId : null;
    this.step = this.runId === null ? null : 'release';
  }

  /** The run id of the Redis whose scripts are held, if any. */
  get holding(): string | null {
    return this.step === 'hold' ? this.runId : null;
  }

  /** What goes with a desired state. Until `done` is called, a release goes with the next ones too. */
  steer(runId: string, desired: DesiredRedisState): { readonly step: ScriptStep; readonly done: () => void } {
    const steer = ++this.steers;
    if (runId === this.runId) {
      // A standby's primary is a replica to Redis: it refuses scripts' writes, and a pause would hold back its source.
      const fenced = desired.kind === 'primary' && desired.minReplicas === FENCED && !desired.source;
      this.step = fenced ? 'hold' : this.step && 'release';
    }
    const done = (): void => {
      if (steer === this.steers && runId === this.runId && this.step === 'release') this.step = null;
    };
    return { step: this.step, done };
  }
}
