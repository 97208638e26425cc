import type { Diagnosis } from '../io.ts';
import type { RedisView } from '../model/redis.ts';
import type { Timing } from '../timing.ts';
import type { Turn } from './step.ts';

const FIRST_REST_TIMEOUTS = 2;
const LONGEST_REST_TIMEOUTS = 30;
/** A link that has been up for this long has worked. */
const STEADY_TIMEOUTS = 2;

/** What a replica knows of the Redis that it syncs from. */
export interface Upstream {
  /** Its count of full syncs, if it tells. */
  readonly fullSyncs: number | undefined;
  /** How many replicas may each add one to that count without any failure. */
  readonly replicas: number;
}

/** Redis repeats a full sync that fails at once and for ever, and each one forks the primary. This spaces them out. */
export class SyncBackoff {
  /** In a row. */
  failures = 0;
  diagnosis: Diagnosis | null = null;

  private restsUntilMs = -Infinity;
  private forced = { atMs: -Infinity, restMs: 0 };
  private linkedSinceMs = Infinity;
  /** The upstream's count when this try began and when it last advanced, and how far it has come. */
  private attempt: { readonly first: number; latest: number; furthest: number } | null = null;

  isResting(turn: Turn): boolean {
    return !turn.passed(this.restsUntilMs);
  }

  /** For a full sync that the agent itself brings about. The first may begin at once. */
  onForcedSync(turn: Turn, { timeoutMs }: Timing): void {
    const longestMs = LONGEST_REST_TIMEOUTS * timeoutMs;
    const isRepeat = turn.nowMs < this.forced.atMs + 2 * longestMs;
    const restMs = isRepeat ? Math.min(longestMs, 2 * this.forced.restMs || FIRST_REST_TIMEOUTS * timeoutMs) : 0;
    this.forced = { atMs: turn.nowMs, restMs };
    this.restsUntilMs = Math.max(this.restsUntilMs, turn.nowMs + restMs);
    this.attempt = null;
  }

  /** Watches a Redis that has been told to follow. True means that its sync has failed, and that it should be parked. */
  follow(turn: Turn, view: RedisView, { fullSyncs, replicas }: Upstream, timing: Timing): boolean {
    this.linkedSinceMs = view.linked ? Math.min(this.linkedSinceMs, turn.nowMs) : Infinity;
    if (turn.nowMs >= this.linkedSinceMs + STEADY_TIMEOUTS * timing.timeoutMs) {
      this.failures = 0;
      this.attempt = this.diagnosis = null;
    }
    if (fullSyncs === undefined || view.linked) return false;
    const progress = view.loading ? Infinity : (view.syncedBytes ?? -1);
    const attempt = (this.attempt ??= { first: fullSyncs, latest: fullSyncs, furthest: progress });
    if (progress > attempt.furthest || view.loading) [attempt.latest, attempt.furthest] = [fullSyncs, progress];
    // A slow sync is seen to start over. A quick one fails between two looks, and only the upstream's count shows it.
    const startedOver = progress < attempt.furthest && fullSyncs >= attempt.first + 2;
    if (!startedOver && fullSyncs <= attempt.latest + replicas + 1) return false;
    this.onFailure(turn, timing);
    return true;
  }

  private onFailure(turn: Turn, { timeoutMs }: Timing): void {
    const timeouts = Math.min(LONGEST_REST_TIMEOUTS, FIRST_REST_TIMEOUTS * 2 ** this.failures++);
    this.restsUntilMs = turn.nowMs + timeouts * timeoutMs;
    this.linkedSinceMs = Infinity;
    this.attempt = null;
  }
}
