/** Every interval that the core uses. Most follow from the failure timeout T, which is 2 s by default. */

export interface Timing {
  /** T. */
  readonly timeoutMs: number;

  // Heartbeats and the lease

  readonly heartbeatMs: number;
  /**
   * After this long, an answer is overdue. A replica then probes the primary, and a primary drops its only voter. It is
   * also the timeout of each question to another member.
   */
  readonly overdueMs: number;
  /**
   * How long a promise, or any other sign of life, is relied on. The rest of T covers clock drift and the fence's way
   * to Redis.
   */
  readonly leaseMs: number;
  /** How long others wait for the slow lease to end. A primary without voters holds it by writing the record. */
  readonly slowLeaseMs: number;
  /** How long the primary itself relies on the slow lease. */
  readonly slowLeaseHeldMs: number;
  /** How often each role reports and polls Redis when nothing happens. See `Beat`. */
  readonly beatMs: { readonly primary: number; readonly replica: number; readonly candidate: number };
  /** `min-replicas-max-lag`: Redis does not count a replica that has acknowledged nothing for longer. */
  readonly maxLagSeconds: number;

  // The record

  /** A watch can fail unnoticed, so the record is read again after this long without word from the store. */
  readonly idleReadMs: number;
  /** A request that no member has taken up by then is dropped. */
  readonly requestExpiryMs: number;

  // Elections

  /** The wait for stragglers: by a winner for members in touch to seal, and by a name check for the last answer. */
  readonly gatherMs: number;
  /** How long a serving primary gets to turn a forced failover into a switchover, which loses nothing. */
  readonly forcedFailoverGraceMs: number;
  /** How soon a backup that failed to load is tried again. */
  readonly restoreRetryMs: number;

  // The roster

  /** How long a primary that has lost all of several voters lets them elect, before it goes on without them. */
  readonly votersElectMs: number;
  /** A voter whose Redis has not replicated for this long becomes a learner. */
  readonly unlinkedVoterMs: number;

  // Handovers

  /** The longest wait for proxies to finish their commands. */
  readonly proxyHoldMs: number;
  /** The length of the CLIENT PAUSE. The agent ends the pause sooner, after T at the latest. */
  readonly pauseMs: number;
  /** For this long after the pause was sent, Redis is sure to have taken no write. */
  readonly pauseHoldsMs: number;
  /** After a handover that nobody asked for has failed, the next one waits this long. */
  readonly handoverRetryMs: number;
  /** For this long after the agent starts, being unfit causes no handover, since the health hook may not have run. */
  readonly unfitGraceMs: number;
  /** The longest wait for queue workers to be idle. It must leave a handover time within `forcedFailoverGraceMs`. */
  readonly workerWaitMs: number;
  /** After a failover for a blocked port, the new primary waits this long before it resigns for the same reason. */
  readonly blockedPortAgainMs: number;

  // A Redis that does not work

  /** A replica that is behind and applies nothing for this long has stalled. */
  readonly stallMs: number;
  /** How long each remedy for a stall gets before the next is tried. */
  readonly stallRemedyMs: number;
  /** How long SCRIPT KILL gets, after the busy timeout, before Redis may be killed. */
  readonly scriptKillMs: number;
  /** A Redis that is still there this long after a kill is killed again. */
  readonly killAgainMs: number;
  /** The wait after a failed full sync. It doubles with each failure in a row. */
  readonly syncRest: { readonly firstMs: number; readonly longestMs: number };
  /** A replication link that has been up for this long has worked. */
  readonly steadyLinkMs: number;
  readonly setAsideRetryMs: number;

  // Names

  /** How soon the members are asked about a name again, unless they said that it is taken. */
  readonly nameRecheckMs: number;
  /** How long an agent that has lost its name to one that it cannot reach waits before it tries again. */
  readonly nameRetryMs: number;

  // Stopping

  /** How long a stopping member waits for the primary or an election to let it go. */
  readonly stopPatienceMs: number;

  // How long something may last before it is reported as a trouble

  readonly troubleAfterMs: number;
  readonly blockedElectionMs: number;
  /** A first sync, or the loading of a backup. */
  readonly slowLoadMs: number;
  /** Members run different versions during every upgrade. */
  readonly mixedVersionsMs: number;
}

export function timingOf(timeoutMs: number): Timing {
  const T = timeoutMs;
  const heartbeatMs = T / 5;
  return {
    timeoutMs,

    heartbeatMs,
    overdueMs: T / 2,
    leaseMs: 0.8 * T,
    slowLeaseMs: 4 * T,
    slowLeaseHeldMs: 3.2 * T,
    beatMs: { primary: heartbeatMs, replica: 1.5 * heartbeatMs, candidate: 2 * heartbeatMs },
    maxLagSeconds: Math.max(2, Math.ceil(T / 1000)),

    idleReadMs: 10 * T,
    requestExpiryMs: 10 * T,

    gatherMs: T / 10,
    forcedFailoverGraceMs: 3 * T,
    restoreRetryMs: 2 * T,

    votersElectMs: 2 * T,
    unlinkedVoterMs: 2 * T,

    proxyHoldMs: T / 10,
    pauseMs: 2 * T,
    pauseHoldsMs: 1.5 * T,
    handoverRetryMs: 10 * T,
    unfitGraceMs: 2 * T,
    workerWaitMs: Math.min(3000, 1.5 * T),
    blockedPortAgainMs: 10 * T,

    stallMs: 5 * T,
    stallRemedyMs: 2 * T,
    scriptKillMs: 2 * T,
    killAgainMs: 5 * T,
    syncRest: { firstMs: 2 * T, longestMs: 30 * T },
    steadyLinkMs: 2 * T,
    setAsideRetryMs: 5 * T,

    nameRecheckMs: 2 * T,
    nameRetryMs: 10 * T,

    stopPatienceMs: 3 * T,

    troubleAfterMs: 2 * T,
    blockedElectionMs: 1.5 * T,
    slowLoadMs: 5 * T,
    mixedVersionsMs: 150 * T,
  };
}

/** When each phase of a stop ends. All are Infinity for a member that is not stopping. */
export interface StopDeadlines {
  /** A primary waits no longer for queue workers to be idle. */
  readonly workersMs: number;
  /** The member takes no more writes, claims no election and waits for no clients. */
  readonly servingMs: number;
  /** A fenced primary waits no longer for its replicas to catch up, as resigning needs time too. */
  readonly feedingMs: number;
  /** The member parks, whether or not the group has let it go. */
  readonly finalMs: number;
}

export function stopDeadlinesOf(sinceMs: number, stopTimeoutMs: number, { timeoutMs }: Timing): StopDeadlines {
  return {
    workersMs: sinceMs + stopTimeoutMs / 4,
    servingMs: sinceMs + stopTimeoutMs / 2,
    feedingMs: sinceMs + Math.max(stopTimeoutMs / 2, stopTimeoutMs - 2 * timeoutMs),
    finalMs: sinceMs + stopTimeoutMs,
  };
}

// The intervals below follow from how Redis and its clients behave, and not from T.

/** How soon a Redis that gave no view, or that refused a command, is tried again. */
export const REDIS_RETRY_MS = 50;

/** How long a replica's Redis may be silent before it is first killed, in busy timeouts. */
export const SILENT_REPLICA_BUSY_TIMEOUTS = 6;

/** A healthy replica acknowledges every second, so Redis reports a lag of at most this for it. */
export const HEALTHY_LAG_SECONDS = 2;

/** For the search for a moment at which every queue worker is idle. See `Workers`. */
export const WORKER_TIMING = {
  /** How long the highest count of blocked clients is remembered. */
  memoryMs: 30_000,
  /** How long a count must stay the same to be believed. */
  steadyMs: 15,
  /** How long no worker may have got a job. Celery is blocked again at once, and acknowledges its job a moment later. */
  quietMs: 60,
  pollMs: 5,
} as const;
