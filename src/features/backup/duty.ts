/** Backups are the primary's duty, which is what makes them happen once per group. */
import { setTimeout as sleep } from 'node:timers/promises';
import { Cron } from 'croner';
import type { FeatureContext } from '../feature.ts';
import { describeError, UserError } from '../../base/errors.ts';
import type { ServingRecord } from '../../core/model/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import { LAST_BACKUP_METRIC, publish } from '../../base/metrics.ts';
import { runJob, type JobContext } from './job.ts';
import { chooseSource } from './take/source.ts';

/** Lets replicas attach after an election, so that one of them can give the snapshot. */
const SETTLE_MS = 5_000;
const SNAPSHOT_RETRY_MS = { first: 5_000, last: 300_000 };
const STREAM_RETRY_MS = { first: 250, last: 10_000 };
const FENCED_POLL_MS = 500;
const LONGEST_SLEEP_MS = 60_000;

/** One member's time as the primary. */
interface Term {
  readonly key: string;
  readonly end: AbortController;
  /** Until the first base is whole, the start of the term. */
  shippedUntilMs: number;
  lastSnapshotMs: number | null;
}

export class Duty {
  private readonly cron: Cron | null;
  private readonly withdrawals: (() => void)[];
  private readonly running = new Set<Promise<unknown>>();
  private term: Term | null = null;
  private stopped = false;

  constructor(
    private readonly context: FeatureContext,
    private readonly log: JobContext['log'],
  ) {
    const { backupSchedule, backupContinuous } = context.settings;
    this.cron = backupSchedule === 'off' ? null : parseSchedule(backupSchedule);
    this.withdrawals = [
      publish({
        name: 'backup_lag_seconds',
        help: 'How far continuous backup is behind the primary.',
        read: () => (this.term && backupContinuous ? Math.max(0, Date.now() - this.term.shippedUntilMs) / 1000 : null),
      }),
      publish({
        name: LAST_BACKUP_METRIC,
        help: "When the group's newest snapshot was taken, or 0 if the primary knows of none.",
        read: () => (typeof this.term?.lastSnapshotMs === 'number' ? this.term.lastSnapshotMs / 1000 : null),
      }),
    ];
    context.onStatus((status) => this.follow(status));
  }

  async stop(): Promise<void> {
    this.stopped = true;
    this.term?.end.abort();
    for (const withdraw of this.withdrawals) withdraw();
    await Promise.all(this.running);
  }

  private follow({ name, role, writable, record }: MemberStatus): void {
    const leads = role === 'primary' && record?.state === 'serving' && record.primary.name === name;
    const key = leads ? `${record.groupId} ${record.primary.epoch}` : null;
    if (this.stopped || key === this.term?.key) return;
    this.term?.end.abort();
    this.term = null;
    if (!leads || key === null || !writable) return;

    const term = (this.term = { key, end: new AbortController(), shippedUntilMs: Date.now(), lastSnapshotMs: null });
    if (this.context.settings.backupContinuous) this.track(this.stream(term, record));
    if (this.cron) this.track(this.snapshots(term, record, this.cron));
  }

  private async stream(term: Term, record: ServingRecord): Promise<void> {
    const source = chooseSource(this.context.settings.group, record, []);
    await this.persist('Continuous backup is interrupted', term, STREAM_RETRY_MS, (context) =>
      runJob({ kind: 'stream', source }, { ...context, onSafe: (untilMs) => (term.shippedUntilMs = untilMs) }),
    );
  }

  private async snapshots(term: Term, record: ServingRecord, cron: Cron): Promise<void> {
    const { signal } = term.end;
    const onSafe = (atMs: number): void => void (term.lastSnapshotMs = atMs);
    // A time that passed with no primary is made up for. A restore outdates all that came before it.
    const restoredAtMs = record.history.findLast(({ cause }) => cause === 'restore')?.atMs ?? 0;
    await sleep(SETTLE_MS, undefined, { signal });
    let dueMs = Math.max(1, restoredAtMs, cron.previousRuns(1, new Date(Date.now() + 1000))[0]?.getTime() ?? 0);
    for (;;) {
      while (Date.now() < dueMs) await sleep(Math.min(LONGEST_SLEEP_MS, dueMs - Date.now()), undefined, { signal });
      await this.persist('The snapshot failed', term, SNAPSHOT_RETRY_MS, (context) => {
        const { members, record: now } = this.context.status();
        const attached = members.filter(({ reachable, linked }) => reachable && linked);
        const source = chooseSource(context.settings.group, now?.state === 'serving' ? now : record, attached);
        const job = runJob({ kind: 'snapshot', source, unlessSinceMs: dueMs }, { ...context, onSafe });
        return job.finally(() => (term.lastSnapshotMs ??= 0));
      });
      dueMs = cron.nextRun()?.getTime() ?? Infinity;
    }
  }

  /** Tries until the job succeeds or the term ends. A job that ran for long starts the waits afresh. */
  private async persist(
    what: string,
    { end: { signal } }: Term,
    retryMs: { first: number; last: number },
    attempt: (context: JobContext) => Promise<unknown>,
  ): Promise<void> {
    const { settings, redis } = this.context;
    for (let waitMs = retryMs.first; ; waitMs = Math.min(2 * waitMs, retryMs.last)) {
      // A primary that is fenced may have been replaced, and its backup would then pass for the newest.
      while (!this.context.status().writable) await sleep(FENCED_POLL_MS, undefined, { signal });
      const startedAtMs = performance.now();
      try {
        return void (await attempt({ settings, redis, log: this.log, signal }));
      } catch (error) {
        signal.throwIfAborted();
        this.log.warn(`${what}, and is tried again. ${describeError(error)}`);
      }
      if (performance.now() - startedAtMs > retryMs.last) waitMs = retryMs.first;
      await sleep(waitMs, undefined, { signal });
    }
  }

  private track(work: Promise<void>): void {
    const tracked = work
      .catch((error: unknown) => {
        if (!(error instanceof Error && error.name === 'AbortError')) this.log.warn(describeError(error));
      })
      .finally(() => this.running.delete(tracked));
    this.running.add(tracked);
  }
}

function parseSchedule(text: string): Cron {
  try {
    const cron = new Cron(text, { utcOffset: 0 });
    if (!cron.nextRun()) throw new Error('that time never comes');
    return cron;
  } catch (error) {
    throw new UserError(
      `The backup schedule ${JSON.stringify(text)} does not fit: ${describeError(error).replace(/^CronPattern: |\.$/g, '')}.`,
      'Write minute, hour, day, month and weekday, as in "0 * * * *", or off.',
    );
  }
}
