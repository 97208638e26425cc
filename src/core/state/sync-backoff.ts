import type { Diagnosis } from '../io.ts';
import type { RedisView } from '../model/redis.ts';
import type { Timing } from '../timing.ts';
import type { Step } from './step.ts';

/** What a replica knows of the Redis that it syncs from. */
export interface Upstream {
  /** The upstream's count of full syncs, if it tells. */
  readonly fullSyncs: number | undefined;
  /** How many replicas it has. Each may add one to that count without any failure. */
  readonly replicas: number;
}

/** One stretch in which Redis tries to sync. */
interface SyncAttempt {
  /** The upstream's count of full syncs when the attempt began. */
  readonly countAtStart: number;
  /** That count when the attempt last made progress. */
  countAtProgress: number;
  /** The most bytes that have arrived. Infinity once Redis has begun to load them. */
  mostBytes: number;
}

/** Redis repeats a failed full sync at once and for ever, and each one forks the primary. This class spaces them out. */
export class SyncBackoff {
  private failuresInARow = 0;
  private lastDiagnosis: Diagnosis | null = null;
  private restsUntilMs = -Infinity;
  private lastForced = { atMs: -Infinity, restMs: 0 };
  private linkedSinceMs = Infinity;
  private attempt: SyncAttempt | null = null;

  get isFailing(): boolean {
    return this.failuresInARow > 0;
  }

  /** Why the syncs fail, if the agent has found out. */
  get diagnosis(): Diagnosis | null {
    return this.lastDiagnosis;
  }

  /** Redis should stay parked for now. */
  isResting(step: Step): boolean {
    return !step.hasPassed(this.restsUntilMs);
  }

  onDiagnosed(diagnosis: Diagnosis): void {
    this.lastDiagnosis = diagnosis;
  }

  /** For a full sync that the agent itself forces. The first begins at once, and repeats wait longer each time. */
  onForcedSync({ nowMs }: Step, { syncRest: { firstMs, longestMs } }: Timing): void {
    const isRepeat = nowMs < this.lastForced.atMs + 2 * longestMs;
    const restMs = isRepeat ? Math.min(longestMs, 2 * this.lastForced.restMs || firstMs) : 0;
    this.lastForced = { atMs: nowMs, restMs };
    this.restsUntilMs = Math.max(this.restsUntilMs, nowMs + restMs);
    this.attempt = null;
  }

  /** Call it in each step while Redis is told to replicate. After 'failed', a rest begins. */
  trackSync({ nowMs }: Step, view: RedisView, { fullSyncs, replicas }: Upstream, timing: Timing): 'fine' | 'failed' {
    this.linkedSinceMs = view.linked ? Math.min(this.linkedSinceMs, nowMs) : Infinity;
    if (nowMs >= this.linkedSinceMs + timing.steadyLinkMs) {
      this.failuresInARow = 0;
      this.attempt = this.lastDiagnosis = null;
    }
    if (fullSyncs === undefined || view.linked) return 'fine';

    const bytes = view.loading ? Infinity : (view.syncedBytes ?? -1);
    const attempt = (this.attempt ??= { countAtStart: fullSyncs, countAtProgress: fullSyncs, mostBytes: bytes });
    if (bytes > attempt.mostBytes || view.loading) [attempt.countAtProgress, attempt.mostBytes] = [fullSyncs, bytes];
    // A slow sync can be seen to start over. A quick one fails between two polls, and only the upstream's count shows it.
    const hasStartedOver = bytes < attempt.mostBytes && fullSyncs >= attempt.countAtStart + 2;
    if (!hasStartedOver && fullSyncs <= attempt.countAtProgress + replicas + 1) return 'fine';

    const { firstMs, longestMs } = timing.syncRest;
    this.restsUntilMs = nowMs + Math.min(longestMs, firstMs * 2 ** this.failuresInARow++);
    this.linkedSinceMs = Infinity;
    this.attempt = null;
    return 'failed';
  }
}
