import { compareStamps, memberOf, stampOf, type GroupRecord } from '../model/record.ts';
import type { Report } from '../model/report.ts';
import type { Intent } from '../state/intent.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { ownReport } from './own-report.ts';
import { saysTheSame } from './same-report.ts';

/**
 * Sends this member's report to every peer, on each beat, and at once unless `saysTheSame` as the last. A peer that has an older
 * record gets this member's along with it, which is quicker than the store's watch and works while the store is down.
 */
export class Reporter {
  private last: { readonly report: Report; readonly reachedOffset: number | null } | null = null;
  private recordSinceMs = -Infinity;
  /** The peers that have been sent the report since their link came up. */
  private readonly upToDate = new Set<string>();
  /** The peers that have been sent the present record since the last beat. */
  private readonly sentRecord = new Set<string>();
  /** Agents that the record does not list, and that act on an older one. They might found the group a second time. */
  private readonly unlistedBehind = new Set<string>();

  constructor(
    private readonly state: Needs<
      | 'options'
      | 'timing'
      | 'startedAtMs'
      | 'recordCache'
      | 'redis'
      | 'data'
      | 'peers'
      | 'fitness'
      | 'stop'
      | 'portChecks'
    >,
  ) {}

  onReport({ name, stamp }: Report, record: GroupRecord): void {
    if (!memberOf(record, name) && compareStamps(stamp, stampOf(record)) < 0) this.unlistedBehind.add(name);
  }

  onPeerConnected(name: string): void {
    this.upToDate.delete(name);
    this.sentRecord.delete(name);
  }

  update(step: Step, record: GroupRecord, intent: Intent, isBeat: boolean): void {
    if (this.isStillConnecting(step, record)) return;
    const { options, recordCache } = this.state;
    const report = ownReport(step, this.state, record, intent);
    const withRecord: Report = { ...report, relay: { record, version: recordCache.version } };
    const { last } = this;
    const reachedOffset = intent.reachedOffset ?? null;
    this.last = { report, reachedOffset };
    if (!last || compareStamps(last.report.stamp, report.stamp) !== 0) this.onNewRecord(record, step.nowMs);
    if (isBeat) this.sentRecord.clear();

    const isForAll = isBeat || !last || !saysTheSame(last.report, report);
    // A new promise, or the arrival at an offset that the primary waits for, matters only to the primary.
    const isForPrimary = report.promise !== last?.report.promise || reachedOffset !== last?.reachedOffset;

    for (const { name: to } of record.members) {
      const isDue = isForAll || !this.upToDate.has(to) || (isForPrimary && to === record.primary?.name);
      if (to === options.name || !isDue) continue;
      const needsRecord = this.needsRecord(to, record, step.nowMs);
      this.upToDate.add(to);
      if (needsRecord) this.sentRecord.add(to);
      step.act({ kind: 'send', to, report: needsRecord ? withRecord : report });
    }
    for (const to of this.unlistedBehind) step.act({ kind: 'send', to, report: withRecord });
    this.unlistedBehind.clear();
  }

  /** A restarted agent says nothing until it has seen its Redis. To report it as down would take it off the roster. */
  private isStillConnecting(step: Step, record: GroupRecord): boolean {
    const { redis, startedAtMs } = this.state;
    const knowsRedis = redis.view !== null || redis.downReason !== null || redis.failure === 'full';
    return !knowsRedis && !step.hasPassed(startedAtMs + record.timeoutMs);
  }

  private needsRecord(name: string, record: GroupRecord, nowMs: number): boolean {
    const { options, timing, recordCache, peers } = this.state;
    const theirs = peers.last(name)?.report.stamp;
    if (this.sentRecord.has(name) || (theirs && compareStamps(theirs, stampOf(record)) >= 0)) return false;
    // The record's author and the primary send it at once. The others do so only if that seems to have failed.
    const isPrimary = record.state === 'serving' && record.primary.name === options.name;
    const isOverdue = nowMs >= this.recordSinceMs + timing.overdueMs;
    return isPrimary || recordCache.isAuthor || isOverdue || !this.upToDate.has(name);
  }

  private onNewRecord(record: GroupRecord, nowMs: number): void {
    this.recordSinceMs = nowMs;
    this.sentRecord.clear();
    for (const name of this.upToDate) if (!memberOf(record, name)) this.upToDate.delete(name);
  }
}
