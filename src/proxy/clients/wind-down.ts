/** How a stopping proxy closes its clients' connections, each at the moment that costs that client least. */
import { setTimeout as sleep } from 'node:timers/promises';
import { asksForJob, type Withheld } from '../conversation/verdicts.ts';
import type { Session } from './session.ts';

const TICK_MS = 10;
/** A worker gets this long to acknowledge its last job. Celery does that after it has asked for the next. */
const ACKNOWLEDGE_MS = 250;
/** The longest wait for workers. One that is in a long job is closed like any other client. */
const WORKERS_MS = 2500;
/** Any other connection is closed after this much silence. The silence required falls to zero over OTHERS_MS. */
const QUIET_MS = 250;
const OTHERS_MS = 1000;

export interface WindDownOptions {
  /** Loses each session as its connection closes. */
  readonly sessions: ReadonlySet<Session>;
  readonly withhold: (what: Withheld) => void;
  /** Ends the blocking commands of these connections to Redis, as their timeouts would. */
  readonly unblock: (addresses: readonly string[]) => Promise<void>;
  readonly timeoutMs: number;
}

/** Workers go first, because Celery drops all of its connections, busy or not, when it loses any one. */
export async function windDown({ sessions, withhold, unblock, timeoutMs }: WindDownOptions): Promise<void> {
  const startedAtMs = performance.now();
  withhold('jobs');
  const workersEndAtMs = startedAtMs + Math.min(WORKERS_MS, timeoutMs / 2);
  const hasWorkers = (): boolean => [...sessions].some(({ conversation }) => conversation.isWorker);
  while (hasWorkers() && performance.now() < workersEndAtMs) await closeWorkers(sessions, unblock);

  const othersEndAtMs = performance.now() + OTHERS_MS;
  while (sessions.size > 0 && performance.now() < othersEndAtMs) {
    const nowMs = performance.now();
    const quietMs = (QUIET_MS * (othersEndAtMs - nowMs)) / OTHERS_MS;
    for (const session of sessions) {
      const { transaction, watch } = session.conversation.state;
      const isBetweenTasks = nowMs - session.activeAtMs >= quietMs && !transaction && watch === 'none';
      if (isBetweenTasks && isSafeToClose(session)) session.close();
    }
    await sleep(TICK_MS);
  }

  withhold('everything');
  while (sessions.size > 0 && performance.now() < startedAtMs + timeoutMs) {
    for (const session of sessions) if (isSafeToClose(session)) session.close();
    await closeWorkers(sessions, unblock);
  }
}

/**
 * A worker is closed while its request for a job waits in the proxy, so it has no job in hand or on its way. A request
 * that is blocked in Redis is taken back first: to close it there could cross with a job.
 */
async function closeWorkers(sessions: ReadonlySet<Session>, unblock: WindDownOptions['unblock']): Promise<void> {
  const blocked = [...sessions].filter(({ conversation }) => conversation.exchange?.blockedBy && conversation.isWorker);
  if (blocked.length > 0) void unblock(blocked.flatMap(({ redis }) => redis.socket?.localAddress ?? []));
  await sleep(ACKNOWLEDGE_MS / 2);
  for (const session of sessions) {
    const { firstWaiting } = session.conversation;
    const isQuiet = performance.now() - session.activeAtMs >= ACKNOWLEDGE_MS;
    if (firstWaiting && asksForJob(firstWaiting) && isQuiet && isSafeToClose(session)) session.close();
  }
}

/** Nothing has been sent to Redis whose outcome the client would not learn. */
function isSafeToClose({ conversation: { exchange } }: Session): boolean {
  return !exchange?.firstUnanswered || exchange.blockedBy?.command.effect === 'read';
}
