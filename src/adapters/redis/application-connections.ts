/**
 * Handles the applications' connections when Redis changes its role: decides when they are disconnected, and starts and
 * ends the detour (detour.ts) and the search for refused writers (refused-writers.ts).
 */
import { FENCED, PARKING, sameEndpoint, type DesiredRedisState, type RedisView } from '../../core/model/redis.ts';
import type { RefusedWriters } from './refused-writers.ts';
import type { Detour } from './detour.ts';

/**
 * Redis counts as having blocked clients for this long after a poll last saw one. A blocked client that was
 * disconnected returns within this time, and may have done so since the last poll.
 */
const BLOCKED_MEMORY_MS = 10_000;

export class ApplicationConnections {
  private view: RedisView | null = null;
  private desired: DesiredRedisState | null = null;
  private blockedAtMs = -Infinity;

  constructor(
    private readonly refusedWriters: RefusedWriters,
    private readonly detour: Detour | undefined,
  ) {}

  onView(view: RedisView, info: string, version: string): void {
    this.view = view;
    if (view.blockedClients > 0) this.blockedAtMs = performance.now();
    this.refusedWriters.onInfo(info, version, view.role === 'primary' && view.minReplicas < FENCED);
  }

  /**
   * Whether the commands for a desired state must disconnect the clients. A demoted primary would refuse their writes.
   * A replica's change of upstream answers every blocked client with an error, on which workers exit.
   */
  mustDisconnectFor(desired: DesiredRedisState): boolean {
    if (isPrimary(desired)) return false;
    if (this.mayBePrimary) return true;
    const upstream = desired.kind === 'replica' ? desired.upstream : desired.kind === 'primary' ? desired.source : null;
    const moves = !sameEndpoint(this.view?.upstream ?? null, upstream ?? PARKING);
    return moves && performance.now() - this.blockedAtMs < BLOCKED_MEMORY_MS;
  }

  /** Called just before the commands for a desired state are sent. */
  beforeSteering(desired: DesiredRedisState): void {
    const { desired: before, mayBePrimary } = this;
    this.desired = desired;
    if (isPrimary(desired)) {
      // The detour begins with a handover's pause, so that the agent already listens when the clients are disconnected.
      if (desired.pauseMs > 0 && !desired.trial) this.detour?.begin(desired.pauseMs);
      else if (!isPrimary(before) || before.pauseMs > 0 || desired.minReplicas < FENCED) void this.detour?.end();
    } else if (mayBePrimary) {
      this.onWritesEnded();
    } else if (desired.kind === 'primary') {
      void this.detour?.end();
    }
  }

  /**
   * Where the agent stands in for a crashed primary, that counts as its demotion. Otherwise, as in sidecar mode, the
   * last state is kept, so that the restarted Redis is demoted like one that never went down.
   */
  onDown(): void {
    this.detour?.onDown(isPrimary(this.desired));
    if (!this.detour?.standInMs) return;
    this.desired = this.view = null;
    this.refusedWriters.onWritesEnded();
  }

  /** Called just before the core has the clients disconnected. If Redis is still a primary, it has lost its lease. */
  beforeDisconnecting(): void {
    if (isPrimary(this.desired) && this.view?.role === 'primary') this.onWritesEnded();
  }

  private get mayBePrimary(): boolean {
    return isPrimary(this.desired) || this.view?.role === 'primary';
  }

  private onWritesEnded(): void {
    this.detour?.begin();
    this.refusedWriters.onWritesEnded();
  }
}

/** False for the primary of a standby, whose Redis is a replica of the source. */
function isPrimary(
  desired: DesiredRedisState | null,
): desired is DesiredRedisState & { kind: 'primary'; source?: undefined } {
  return desired?.kind === 'primary' && !desired.source;
}
