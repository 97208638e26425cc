/** What happens to the applications' connections when Redis changes its role. */
import { FENCED, PARKING, sameEndpoint, type DesiredRedisState, type RedisView } from '../../core/model/redis.ts';
import type { RefusedWriters } from './refused-writers.ts';
import type { Detour } from './detour.ts';

/** A blocked client that was disconnected is back within this time, perhaps after the last look at Redis. */
const BLOCKED_MEMORY_MS = 10_000;

export class Applications {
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
   * Called just before a desired state's commands are sent. Says whether they must disconnect the clients: a demoted primary
   * would refuse their writes, and REPLICAOF answers every blocked client with an error on which workers exit.
   */
  beforeSteering(desired: DesiredRedisState): boolean {
    const before = this.desired;
    const wasPrimary = isPrimary(before);
    this.desired = desired;
    if (isPrimary(desired)) {
      // With a handover's pause, so that the agent listens by the time that the clients are disconnected.
      if (desired.pauseMs > 0 && !desired.trial) this.detour?.begin(desired.pauseMs);
      else if (!wasPrimary || before.pauseMs > 0 || desired.minReplicas < FENCED) void this.detour?.end();
      return false;
    }
    if (wasPrimary || this.view?.role === 'primary') {
      this.onWritesEnded();
      return true;
    }
    if (desired.kind === 'primary') void this.detour?.end();
    const upstream = desired.kind === 'replica' ? desired.upstream : desired.kind === 'primary' ? desired.source : null;
    const moves = !sameEndpoint(this.view?.upstream ?? null, upstream ?? PARKING);
    return moves && performance.now() - this.blockedAtMs < BLOCKED_MEMORY_MS;
  }

  /** A sidecar's Redis comes back by itself, and is then demoted like one that has run on. */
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

  private onWritesEnded(): void {
    this.detour?.begin();
    this.refusedWriters.onWritesEnded();
  }
}

/** A standby's primary is a replica to Redis. */
function isPrimary(
  desired: DesiredRedisState | null,
): desired is DesiredRedisState & { kind: 'primary'; source?: undefined } {
  return desired?.kind === 'primary' && !desired.source;
}
