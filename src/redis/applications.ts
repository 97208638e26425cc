/** What happens to the applications' connections when Redis changes its role. */
import { FENCED, PARKING, sameEndpoint, type Posture, type RedisView } from '../core/redis.ts';
import type { RefusedWriters } from './refused-writers.ts';
import type { Detour } from './detour.ts';

/** A blocked client that was disconnected is back within this time, perhaps after the last look at Redis. */
const BLOCKED_MEMORY_MS = 10_000;

export class Applications {
  private view: RedisView | null = null;
  private posture: Posture | null = null;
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
   * Called just before a posture's commands are sent. Says whether they must disconnect the clients: a demoted primary
   * would refuse their writes, and REPLICAOF answers every blocked client with an error on which workers exit.
   */
  beforeSteering(posture: Posture): boolean {
    const before = this.posture;
    const wasPrimary = isPrimary(before);
    this.posture = posture;
    if (isPrimary(posture)) {
      // With a handover's pause, so that the agent listens by the time that the clients are disconnected.
      if (posture.pauseMs > 0 && !posture.trial) this.detour?.begin(posture.pauseMs);
      else if (!wasPrimary || before.pauseMs > 0 || posture.minReplicas < FENCED) void this.detour?.end();
      return false;
    }
    if (wasPrimary || this.view?.role === 'primary') {
      this.onWritesEnded();
      return true;
    }
    if (posture.kind === 'primary') void this.detour?.end();
    const upstream = posture.kind === 'replica' ? posture.upstream : posture.kind === 'primary' ? posture.source : null;
    const moves = !sameEndpoint(this.view?.upstream ?? null, upstream ?? PARKING);
    return moves && performance.now() - this.blockedAtMs < BLOCKED_MEMORY_MS;
  }

  /** A sidecar's Redis comes back by itself, and is then demoted like one that has run on. */
  onDown(): void {
    this.detour?.onDown(isPrimary(this.posture));
    if (!this.detour?.standInMs) return;
    this.posture = this.view = null;
    this.refusedWriters.onWritesEnded();
  }

  /** Called just before the core has the clients disconnected. If Redis is still a primary, it has lost its lease. */
  beforeDisconnecting(): void {
    if (isPrimary(this.posture) && this.view?.role === 'primary') this.onWritesEnded();
  }

  private onWritesEnded(): void {
    this.detour?.begin();
    this.refusedWriters.onWritesEnded();
  }
}

/** A standby's primary is a replica to Redis. */
function isPrimary(posture: Posture | null): posture is Posture & { kind: 'primary'; source?: undefined } {
  return posture?.kind === 'primary' && !posture.source;
}
