import { compareStamps, entryOf, epochIn, memberOf, stampOf, type GroupRecord } from '../model/record.ts';
import type { Report } from '../model/report.ts';
import type { Intent } from '../state/intent.ts';
import type { Needs } from '../state/member-state.ts';
import type { Step } from '../state/step.ts';
import { concerns } from './news.ts';
import { ownReport } from './own-report.ts';

/** Tells the peers: news at once, to those whom it concerns, and the rest on the beat. */
export class Reporter {
  private last: Report | null = null;
  private arrivedAt: number | null = null;
  private recordSinceMs = -Infinity;
  private beats = 0;
  /** The last report to each peer. One that is missing here is owed a report. */
  private readonly told = new Map<string, Report>();
  /** Who has been sent the present record. They get it again only on a beat, in case it was lost. */
  private readonly relayedTo = new Set<string>();
  /** Those outside the record who act on an older one. Unless corrected, they may found the group a second time. */
  private readonly misled = new Set<string>();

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
    if (!memberOf(record, name) && compareStamps(stamp, stampOf(record)) < 0) this.misled.add(name);
  }

  onPeerConnected(name: string): void {
    this.told.delete(name);
    this.relayedTo.delete(name);
  }

  update(step: Step, record: GroupRecord, intent: Intent, beat: boolean): void {
    const { name } = this.state.options;
    // A restarted agent has nothing to say until it has seen its Redis: "down" would cost it its place.
    const { view, downReason, failure } = this.state.redis;
    if (
      !view &&
      downReason === null &&
      failure !== 'full' &&
      !step.hasPassed(this.state.startedAtMs + record.timeoutMs)
    )
      return;
    const report = ownReport(step, this.state, record, intent);
    const { last } = this;
    const { recordCache, peers, redis, timing } = this.state;
    const arrivedAt = intent.reachedOffset ?? null;
    // Replicas need less of each other than of the primary, so they speak among themselves on every other beat.
    const toAll = beat && (++this.beats % 2 === 0 || !intent.promise || report.suspects);
    const promises = report.promise !== null && report.promise !== last?.promise && entryOf(record, name) !== undefined;
    const toPrimary = beat || promises || (arrivedAt !== null && arrivedAt !== this.arrivedAt);
    const leads = record.state === 'serving' && record.primary.name === name;
    // Redis's answer to a command is news again, and so is the store's to a resignation. One report does for both.
    const moreToCome =
      redis.isChanging || (leads && recordCache.unsettledWrite?.record.state === 'electing' && !recordCache.failure);
    if (!last || compareStamps(last.stamp, report.stamp) !== 0) this.onRecord(record, step.nowMs);
    if (beat) this.relayedTo.clear();
    // Others pass a record on only when the watch, its author and the primary have had their time.
    const relays = leads || recordCache.isAuthor || step.nowMs >= this.recordSinceMs + timing.overdueMs;
    const withRecord = (): Report => ({ ...report, relay: { record, version: recordCache.version } });
    this.last = report;
    this.arrivedAt = arrivedAt;

    for (const { name: to } of record.members) {
      if (to === name) continue;
      const told = this.told.get(to);
      if (told && !toAll && !(toPrimary && to === record.primary?.name)) {
        // The first word after a ballot is the promise to the winner.
        const awaitsWinner = intent.promise === null && told.sealed && epochIn(told.stamp) === record.epoch;
        const said = peers.recent(to, record, step.nowMs);
        if (moreToCome || awaitsWinner || !concerns({ name: to, told, said }, report, record)) continue;
      }
      this.told.set(to, report);
      const theirs = peers.last(to)?.report.stamp;
      const behind = !theirs || compareStamps(theirs, report.stamp) < 0;
      const relay = behind && (relays || !told) && !this.relayedTo.has(to);
      if (relay) this.relayedTo.add(to);
      step.act({ kind: 'send', to, report: relay ? withRecord() : report });
    }
    for (const to of this.misled) step.act({ kind: 'send', to, report: withRecord() });
    this.misled.clear();
  }

  private onRecord(record: GroupRecord, nowMs: number): void {
    this.recordSinceMs = nowMs;
    this.relayedTo.clear();
    for (const name of this.told.keys()) if (!memberOf(record, name)) this.told.delete(name);
  }
}
