/** The core's whole contact with the world: observations go in, actions come out. */
import type { Address, AgentAddress, GroupRecord, MemberEntry, StoredRecord } from './model/record.ts';
import type { Endpoint, FailureCause, DesiredRedisState, RedisView, ReplicationPoint } from './model/redis.ts';
import type { Report } from './model/report.ts';
import type { SavedState } from './model/saved-state.ts';
import type { SourcePrimary } from './model/status.ts';
import type { ProposalKind } from './write-order.ts';

export interface MemberOptions {
  readonly name: string;
  /** Random, and new with every start. It is also the id of a group that this member founds. */
  readonly incarnation: string;
  readonly address: Address;
  /** The Kubernetes namespace of the store, if it is there. */
  readonly home?: string | undefined;
  /** The agent can end a Redis that hears no command: as its parent, or through a liveness probe. */
  readonly canKillRedis: boolean;
  /** The memory limit of Redis's container, if it is known. */
  readonly memoryLimitBytes?: number | undefined;
  /** The higher is preferred; 0 is never primary. Undefined leaves it to Redis's `replica-priority`. */
  readonly priority: number | undefined;
  readonly strict: boolean;
  /** There is a place for backups, so a group with no data looks there before it starts. */
  readonly restores?: boolean;
  /** The member knows a source. A group that it founds starts as a standby. */
  readonly standby?: boolean;
  /** While the group is a standby, its clients are led to the source. */
  readonly routesToSource?: boolean;
  readonly bootstrapExpect: number;
  /** The user's own lower bound for `min-replicas-to-write`. */
  readonly minReplicas: number;
  readonly failureTimeoutMs: number;
  /** How long a primary's Redis may leave the agent unanswered. */
  readonly busyTimeoutMs: number;
  /** How long an incomplete election waits for absent members. */
  readonly absentTimeoutMs: number;
  /** How long a stopping member tries to hand over. */
  readonly stopTimeoutMs: number;
  /** How long a silent member stays in the record. */
  readonly forgetAfterMs: number;
  /** A replica that is further behind than this is not offered for reads. */
  readonly maxLagMs: number;
}

/** How a member answered the asking agent's secret. `unknown` if the handshake did not finish. */
export type SecretAnswer = 'accepted' | 'refused' | 'unknown';

/** What was found at the address of a listed member. */
export type Presence =
  | { readonly kind: 'silent' }
  /** The port is closed, or what answers there is not that member, or is the asking agent itself. */
  | { readonly kind: 'absent' }
  | {
      readonly kind: 'member';
      readonly secret: SecretAnswer;
      /** The members that it has heard from within T, unless they were stopping. */
      readonly hears: readonly string[];
      /** The member that it is sure serves as the primary. */
      readonly primary: string | null;
    };

export interface Diagnosis {
  readonly cause: string;
  readonly remedy: string;
}

/** The state file now proves the position of this Redis's data. */
export interface CleanStop {
  readonly runId: string;
  readonly appendOnly: boolean;
}

/** What the agent has found out about a standby's source. */
export interface SourceCheck {
  /** What the source has that this member's Redis lacks, such as a module. */
  readonly difference: string | null;
  /** The source's count of full syncs, if it tells. */
  readonly fullSyncs?: number | undefined;
  /** What a `promote` or a `demote` that died has left on it, such as a fence. */
  readonly leftover?: string | null;
}

export interface NewestBackup {
  /** As `load` takes it. */
  readonly name: string;
  /** It holds no write made after this time, by the clock of the member that made it. */
  readonly atMs: number;
  readonly epoch: number;
  /** Its replication offset, if it tells. */
  readonly offset?: number | undefined;
}

export type Observation =
  /** The answer to `read`. */
  | { readonly kind: 'read'; readonly stored: StoredRecord }
  | { readonly kind: 'readFailed'; readonly reason: string }
  /** From the store's watch. It may be late, repeated or missing. */
  | { readonly kind: 'watched'; readonly stored: StoredRecord }
  /** The watch has broken. The core reads, to learn whether the store has too. */
  | { readonly kind: 'watchFailed' }
  /** The answers to `write`. `writeRejected`: it lost the compare-and-set. After any error it may still land. */
  | { readonly kind: 'written'; readonly version: string }
  | { readonly kind: 'writeRejected' }
  | { readonly kind: 'writeInDoubt'; readonly reason: string }
  /** The answer to `poll` and `steer`, taken after their commands ran, whether or not Redis accepted them all. */
  | { readonly kind: 'redis'; readonly seq: number; readonly view: RedisView; readonly refused: string | null }
  /** No view could be had (a lost connection, BUSY, a wrong password). The commands may or may not have run. */
  | { readonly kind: 'redisFailed'; readonly seq: number; readonly reason: string; readonly cause: FailureCause }
  /** Certain: the process has exited, or its port refuses connections. It ends all that was asked of Redis before. */
  | { readonly kind: 'redisDown'; readonly reason: string }
  /** A new Redis answers. Without this, a poll finds it on the next beat. */
  | { readonly kind: 'redisUp' }
  /** The answers to `save` and `setAside`, with the reason if it failed. */
  | { readonly kind: 'saved'; readonly failure: string | null }
  | { readonly kind: 'setAside'; readonly failure: string | null }
  /** `from`: the sender's address. Null for an agent of an earlier release that has only ever dialled in. */
  | { readonly kind: 'report'; readonly report: Report; readonly from: AgentAddress | null }
  /** A link to this peer has come up, so it may have missed reports. */
  | { readonly kind: 'peerConnected'; readonly name: string }
  /** The answer to `probe`: the run id of a primary that takes writes, else null. */
  | { readonly kind: 'probed'; readonly runId: string | null }
  /** The answer to `inquire`. */
  | { readonly kind: 'inquired'; readonly round: number; readonly name: string; readonly presence: Presence }
  /** The answer to `checkPort`. */
  | { readonly kind: 'portChecked'; readonly name: string; readonly open: boolean }
  /** The answer to `diagnoseSync`, if a cause was found. */
  | { readonly kind: 'syncDiagnosed'; readonly diagnosis: Diagnosis }
  /** The answer to `survey`. */
  | { readonly kind: 'surveyed'; readonly records: readonly GroupRecord[] }
  /** Why this member should be neither ready nor primary (a failing health hook, say), or null. */
  | { readonly kind: 'fitness'; readonly unfit: string | null }
  /** The answers to `load`. `none`: there definitely is no backup. */
  | { readonly kind: 'loaded'; readonly outcome: 'loaded' | 'none' }
  | { readonly kind: 'loadFailed'; readonly reason: string }
  /** The answers to `findBackup`. Null: there definitely is no backup. */
  | { readonly kind: 'backupFound'; readonly newest: NewestBackup | null }
  | { readonly kind: 'findBackupFailed'; readonly reason: string }
  /** Where a standby's source is now, or null if that is not known. */
  | { readonly kind: 'source'; readonly endpoint: Endpoint | null }
  /** Where a standby's clients find the source, or null if that is not known. */
  | { readonly kind: 'sourceRouted'; readonly primary: SourcePrimary | null }
  /** For a demotion: how far the source has replicated. Null while it replicates from nobody. */
  | { readonly kind: 'sourceReached'; readonly point: ReplicationPoint | null }
  | ({ readonly kind: 'sourceChecked' } & SourceCheck)
  /** How many linked proxies may have commands under way. That is all but those that are ready for this handover. */
  | { readonly kind: 'proxies'; readonly busy: number }
  /** In maintenance a member is unfit, and no candidate even if there is no other. */
  | { readonly kind: 'maintenance'; readonly on: boolean }
  /** New settings. The name, the incarnation and the address must be the same. A new T counts from the next epoch. */
  | { readonly kind: 'reconfigured'; readonly options: MemberOptions }
  /** `lingerMs`: how long to stay in a group that serves, for the sake of clients that are still led here. */
  | { readonly kind: 'stop'; readonly lingerMs?: number };

/** Actions that are too frequent or too harmless to log. */
export type UnloggedAction =
  /** A consistent read. At most one is out at a time, and it must be answered. */
  | { readonly kind: 'read' }
  /** Ask Redis for a view of itself. */
  | { readonly kind: 'poll'; readonly seq: number }
  /** Best effort, and in order. `to` is a member's name; its address is in the record. */
  | { readonly kind: 'send'; readonly to: string; readonly report: Report }
  /** Ask another member's Redis whether it is a primary that takes writes. Answer within `timeoutMs`. */
  | {
      readonly kind: 'probe';
      readonly endpoint: Endpoint;
      readonly groupId: string;
      readonly user: string;
      readonly timeoutMs: number;
    }
  /** Find out what is at a member's listed address. Each step of that has `timeoutMs`. It must be answered. */
  | {
      readonly kind: 'inquire';
      readonly round: number;
      readonly member: MemberEntry;
      readonly groupId: string;
      readonly timeoutMs: number;
    }
  /** Connect to a member's Redis port, and hang up. Answer within `timeoutMs`. */
  | { readonly kind: 'checkPort'; readonly name: string; readonly endpoint: Endpoint; readonly timeoutMs: number }
  /** Look for the reason why full syncs from this primary fail. */
  | {
      readonly kind: 'diagnoseSync';
      readonly endpoint: Endpoint;
      readonly groupId: string;
      readonly user: string;
      readonly timeoutMs: number;
    }
  /** Ask every discoverable peer for its record. It must be answered. */
  | { readonly kind: 'survey' }
  /** Write the state file, off the hot path. Only the latest matters. `durable` asks for an fsync. */
  | { readonly kind: 'persist'; readonly state: SavedState; readonly durable: boolean };

/** Actions that change something. Each says why, in plain words. */
export type Decision = { readonly reason: string } & (
  | /** Compare-and-set; a null version creates the record. At most one is out at a time, and it must be answered. */
    { readonly kind: 'write'; readonly record: GroupRecord; readonly version: string | null }
    /**
     * Commands reach Redis in the order of `poll`, `steer` and `disconnectClients`, each whole and at once, without
     * waiting for earlier replies: a fence must already be queued when a frozen Redis wakes.
     * Only the Redis with `runId` is steered. Any other has restarted unseen, and is only polled.
     */
  | { readonly kind: 'steer'; readonly seq: number; readonly runId: string; readonly desired: DesiredRedisState }
  /** Close clients' connections, subscriptions too, then end a pause of ours. */
  | { readonly kind: 'disconnectClients' }
  /** End a script or a function. Redis obeys only if that has written nothing. */
  | { readonly kind: 'stopScript' }
  /** End a pause of Redis's clients, whoever began it. */
  | { readonly kind: 'unpause' }
  /** End Redis without a save, so that it is started again. A sidecar asks Redis itself if it `hearsCommands`. */
  | { readonly kind: 'killRedis'; readonly hearsCommands: boolean }
  /** Put the parked Redis's data on disk. */
  | { readonly kind: 'save' }
  /** Keep a copy of the parked Redis's data where no resync overwrites it. */
  | { readonly kind: 'setAside'; readonly label: string }
  /** Fill the parked Redis from a backup (null: the newest). The core leaves Redis alone until it is answered. */
  | { readonly kind: 'load'; readonly backup: string | null }
  /** Look for the newest backup that this very group has made. */
  | { readonly kind: 'findBackup' }
  /**
   * The member has stopped: finish the state file, end a supervised Redis, exit. `saved` spares a second save.
   * With a `failure`, writes are at risk, and the exit code says so.
   */
  | {
      readonly kind: 'exit';
      readonly saved: boolean;
      readonly clean: CleanStop | null;
      readonly failure: Diagnosis | null;
    }
  /** Nothing to do, but worth a line in the log. */
  | { readonly kind: 'note'; readonly level: 'debug' | 'info' | 'warn' | 'error' }
);

export type Action = UnloggedAction | Decision;

/** What one call of `Member.decide` gives. */
export interface StepResult {
  readonly actions: readonly Action[];
  /** The kind of the step's write to the record, followed by those that had to wait behind it. */
  readonly proposals: readonly ProposalKind[];
  /** Decide again at this monotonic time, or after the next observation that calls for it. */
  readonly wakeAtMs: number;
}
