import { Cures } from '../recovery/sick-redis.ts';
import type { MemberOptions } from '../io.ts';
import { Ledger } from './record-cache.ts';
import { OwnRedis } from './redis-tracker.ts';
import { Peers } from './peer-reports.ts';
import { PortChecks } from './port-checks.ts';
import { Provenance } from './data-tracker.ts';
import type { Request } from '../model/record.ts';
import type { Endpoint, DesiredRedisState } from '../model/redis.ts';
import type { Heartbeat, Report, FinalOffset } from '../model/report.ts';
import { Restoration } from '../election/restore.ts';
import type { SavedState } from '../model/saved-state.ts';
import { SetAside } from '../recovery/set-aside.ts';
import { SyncBackoff } from './sync-backoff.ts';
import { timingOf, type Timing } from '../timing.ts';
import type { Turn } from './step.ts';

/** What a member knows, whatever its part in the present epoch. */
export class Situation {
  readonly ledger: Ledger;
  readonly data: Provenance;
  readonly redis = new OwnRedis();
  readonly peers = new Peers();
  readonly setAside: SetAside = new SetAside(this);
  readonly restoration: Restoration = new Restoration(this);
  readonly cures: Cures = new Cures(this);
  readonly portChecks: PortChecks = new PortChecks(this);
  /** For a standby's syncs from its source. It outlasts epochs, since a skipped write ends one. */
  readonly sourceBackoff = new SyncBackoff();
  timing: Timing;
  /** When this member last promised. An earlier agent may have done so just before this one started. */
  promisedAtMs: number;
  /** The last sign that a primary serves. */
  signAtMs: number;
  stoppingSinceMs: number | null = null;
  lingerMs = 0;
  /** The verdict from outside the core: the health hook. */
  ailment: string | null = null;
  maintenance = false;
  /** What a standby follows. */
  source: Endpoint | null = null;
  /** What the source has that this member's Redis lacks, and its count of full syncs. */
  sourceFacts: { readonly difference: string | null; readonly fullSyncs?: number | undefined } = { difference: null };
  /** The record's request, if it is recent enough to act on. */
  request: (Request & { readonly seenAtMs: number }) | null = null;

  constructor(
    public options: MemberOptions,
    saved: SavedState | null,
    readonly startedAtMs: number,
  ) {
    this.ledger = new Ledger(saved?.record ?? null);
    this.data = new Provenance(saved?.data ?? null);
    this.timing = timingOf(options.failureTimeoutMs);
    this.promisedAtMs = this.signAtMs = startedAtMs;
  }

  get stopping(): boolean {
    return this.stoppingSinceMs !== null;
  }

  /** In the second half of the stop timeout a member takes no writes, and waits for no clients. */
  isOutOfTime(turn: Turn): boolean {
    return this.stoppingSinceMs !== null && turn.passed(this.stoppingSinceMs + this.options.stopTimeoutMs / 2);
  }

  /** A Redis that is found running may be the primary, so the store gets a moment to say so. */
  awaitRecord(turn: Turn): Stance {
    const asking = !this.ledger.confirmed && !turn.passed(this.startedAtMs + this.timing.leaseMs);
    return asking
      ? { desired: null, reason: 'reading the record' }
      : parked('no record of the group has been read yet');
  }

  /** The priority that elections go by. */
  get priority(): number {
    return this.maintenance ? 0 : this.options.priority;
  }

  get unfit(): string | null {
    if (this.maintenance) return 'it is in maintenance';
    if (this.redis.view?.detour === 'stuck') return 'Redis cannot listen on its addresses again';
    if (this.portChecks.blocked) return 'no other member can connect to its Redis port';
    return this.ailment ?? (this.redis.view?.diskFailed ? 'Redis cannot write to its disk' : null);
  }
}

/** What a member's part asks of its Redis and tells its peers, in one turn. */
export interface Stance {
  /** Null leaves Redis as it is. */
  readonly desired: DesiredRedisState | null;
  readonly reason: string;
  readonly heartbeat?: Heartbeat;
  readonly promise?: Report['promise'];
  readonly suspects?: boolean;
  readonly sealed?: boolean;
  readonly released?: boolean;
  readonly finalOffset?: FinalOffset | null;
  readonly restoring?: boolean;
  readonly readable?: boolean;
  readonly linked?: boolean;
  readonly lagBytes?: number | null;
  /** The offset that the primary awaits, once this member has reached it. */
  readonly arrivedAt?: number | null;
}

export const PARKED: DesiredRedisState = { kind: 'parked' };

export function parked(reason: string): Stance {
  return { desired: PARKED, reason };
}

/** The member serves, and waits for nobody's offset. It then looks at Redis only on every other beat. */
export function isSteady({ heartbeat, linked, suspects }: Stance): boolean {
  return heartbeat ? heartbeat.writable && heartbeat.awaits === null : linked === true && !suspects;
}

/** May be primary, if it must. */
export function isWilling(report: Pick<Report, 'priority' | 'stopping'>): boolean {
  return report.priority > 0 && !report.stopping;
}

export const FORCE = 'redis-autopilot failover --force --to';
