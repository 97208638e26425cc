import type { Position } from './position.ts';
import type { GroupRecord, Stamp } from './record.ts';
import type { FailureCause } from './redis.ts';

export const REPORT_FORMAT = 1;

/** Ties one of Redis's replication ids to the epoch whose primary used it. */
export interface LineageEntry {
  readonly replId: string;
  readonly epoch: number;
  /** Below this offset, data with this id is still of an earlier epoch. */
  readonly firstOffset: number;
}

/** What a member's Redis holds. */
export interface DataState {
  /**
   * - `proven`: Redis's own id and offset, or a clean stop, prove the position.
   * - `hinted`: the position is the last that was known, and Redis may hold more or less.
   * - `blank`: no keys and no history.
   * - `foreign`: keys from outside the group's history.
   */
  readonly kind: 'proven' | 'hinted' | 'blank' | 'foreign';
  readonly position: Position;
  readonly keys: number;
}

/** A member's guarantee that the Redis with this run id has acknowledged nothing past `reached`, and never will. */
export interface FinalOffset {
  readonly runId: string;
  readonly reached: Position;
}

/** What only the primary says. */
export interface Heartbeat {
  /** The sender's monotonic clock. It means nothing to others, who only send it back. */
  readonly sentAtMs: number;
  /** The primary holds its lease. It may be fenced for another reason. */
  readonly leased: boolean;
  readonly writable: boolean;
  /** Writes are held for a handover, so no client should be sent here. */
  readonly handingOver?: boolean | undefined;
  readonly lineage: LineageEntry;
  /** The members whose replication users exist, so that they may attach now. */
  readonly admitted: readonly string[];
  /** The primary waits for replicas to reach this offset, so each should say so as soon as it has. */
  readonly awaits: number | null;
  /** How many full syncs the primary's Redis has begun. */
  readonly fullSyncs?: number | undefined;
}

/** The one message between agents: all that a member has to say, so that each report replaces the last. */
export interface Report {
  readonly format: typeof REPORT_FORMAT;
  readonly groupId: string;
  readonly name: string;
  /** New with every start of the agent. */
  readonly incarnation: string;
  /** The stamp of the record that the sender acts on. */
  readonly stamp: Stamp;
  /** That record, for a peer that seems to lack it. The version is null if the store has not confirmed it. */
  readonly relay: { readonly record: GroupRecord; readonly version: string | null } | null;
  readonly priority: number;
  /** Why the sender should not be primary now, if so. */
  readonly unfit: string | null;
  readonly stopping: boolean;
  /** Offered for reads. */
  readonly readable?: boolean | undefined;
  /** Null while Redis is down, or has been silent for the busy timeout. */
  readonly redis: {
    readonly runId: string;
    readonly loading: boolean;
    /** Attached to this epoch's primary. */
    readonly linked: boolean;
    readonly lagBytes: number | null;
    /** `replica-announced`. Missing means yes. */
    readonly announced?: boolean | undefined;
    /** Such as "Redis 8.8.0" or "Valkey 9.1.0". */
    readonly server?: string | undefined;
    readonly replId: string;
    readonly dataState: DataState;
    /** The data differs from the history that its offset stands for. */
    readonly diverged?: boolean | undefined;
  } | null;
  /** Redis runs, and turns the agent away. `full`: as it does every new client. Readers accept other words too. */
  readonly lockedOut?: FailureCause | (string & {}) | undefined;
  /** The others should try to connect to the sender's Redis port. */
  readonly wantsPortCheck?: boolean | undefined;
  /** For each member that wants that: whether its port takes the sender's connections. */
  readonly portsOpen?: Readonly<Record<string, boolean>> | undefined;
  readonly heartbeat: Heartbeat | null;
  /** The answer to a heartbeat: a promise not to help elect another for T. */
  readonly promise: { readonly incarnation: string; readonly sentAtMs: number } | null;
  /** The sender has had no sign of the primary for T. */
  readonly suspects: boolean;
  /** In an election: Redis is parked, and its data no longer changes. */
  readonly sealed: boolean;
  /** In an election: the sender's last promise has run out or, for the old primary, its Redis has stopped serving. */
  readonly released: boolean;
  /** In an election: how far the sender's recorded Redis came. */
  readonly finalOffset: FinalOffset | null;
  /** In an election: the sender has won, and claims once it has a backup loaded. The others hold back. */
  readonly restoring?: boolean | undefined;
}

/** False for priority 0, which includes maintenance, and for a stopping member. Either wins only to pass its data on. */
export function mayBePrimary(report: Pick<Report, 'priority' | 'stopping'>): boolean {
  return report.priority > 0 && !report.stopping;
}
