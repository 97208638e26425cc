import { concerns } from './news.ts';
import { compareStamps, entryOf, memberOf, stampOf, type GroupRecord } from '../model/record.ts';
import { REPORT_FORMAT, type Report } from '../model/report.ts';
import type { Situation, Stance } from '../state/member-state.ts';
import type { Turn } from '../state/step.ts';

export function describeRedis(turn: Turn, self: Situation, stance?: Stance): Report['redis'] {
  const { view } = self.redis;
  if (!view || self.redis.silentFor(turn, self.options.busyTimeoutMs)) return null;
  return {
    runId: view.runId,
    loading: view.loading,
    linked: stance?.linked ?? false,
    lagBytes: stance?.lagBytes ?? null,
    announced: view.announced,
    server: view.server,
    replId: view.replId,
    dataState: self.data.dataState,
    diverged: self.data.flaw ? true : undefined,
  };
}

function reportOf(turn: Turn, self: Situation, record: GroupRecord, stance: Stance): Report {
  const { name, incarnation } = self.options;
  return {
    format: REPORT_FORMAT,
    groupId: record.groupId,
    name,
    incarnation,
    stamp: stampOf(record),
    relay: null,
    priority: self.priority,
    unfit: self.unfit,
    stopping: self.stopping,
    readable: stance.readable ?? false,
    redis: describeRedis(turn, self, stance),
    lockedOut: (self.redis.lockedOut && self.redis.failure) || undefined,
    wantsPortCheck: self.portChecks.isWanted(turn) || undefined,
    portsOpen: self.portChecks.findings,
    heartbeat: stance.heartbeat ?? null,
    promise: stance.promise ?? null,
    suspects: stance.suspects ?? false,
    sealed: stance.sealed ?? false,
    released: stance.released ?? false,
    finalOffset: stance.finalOffset ?? null,
    restoring: stance.restoring,
  };
}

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

  onReport({ name, stamp }: Report, record: GroupRecord): void {
    if (!memberOf(record, name) && compareStamps(stamp, stampOf(record)) < 0) this.misled.add(name);
  }

  owe(name: string): void {
    this.told.delete(name);
    this.relayedTo.delete(name);
  }

  tell(turn: Turn, self: Situation, record: GroupRecord, stance: Stance, beat: boolean): void {
    const { name } = self.options;
    // A restarted agent has nothing to say until it has seen its Redis: "down" would cost it its place.
    const { view, down, failure } = self.redis;
    if (!view && down === null && failure !== 'full' && !turn.passed(self.startedAtMs + record.timeoutMs)) return;
    const report = reportOf(turn, self, record, stance);
    const { last } = this;
    const { ledger, peers, redis, timing } = self;
    const arrivedAt = stance.arrivedAt ?? null;
    // Replicas need less of each other than of the primary, so they speak among themselves on every other beat.
    const toAll = beat && (++this.beats % 2 === 0 || !stance.promise || report.suspects);
    const promises = report.promise !== null && report.promise !== last?.promise && entryOf(record, name) !== undefined;
    const toPrimary = beat || promises || (arrivedAt !== null && arrivedAt !== this.arrivedAt);
    const leads = record.state === 'serving' && record.primary.name === name;
    // Redis's answer to a command is news again, and so is the store's to a resignation. One report does for both.
    const moreToCome = redis.changing || (leads && ledger.unsettled?.record.state === 'electing' && !ledger.failure);
    if (!last || compareStamps(last.stamp, report.stamp) !== 0) this.onRecord(record, turn.nowMs);
    if (beat) this.relayedTo.clear();
    // Others pass a record on only when the watch, its author and the primary have had their time.
    const relays = leads || ledger.isAuthor || turn.nowMs >= this.recordSinceMs + timing.overdueMs;
    const withRecord = (): Report => ({ ...report, relay: { record, version: ledger.version } });
    this.last = report;
    this.arrivedAt = arrivedAt;

    for (const { name: to } of record.members) {
      if (to === name) continue;
      const told = this.told.get(to);
      if (told && !toAll && !(toPrimary && to === record.primary?.name)) {
        // The first word after a ballot is the promise to the winner.
        const awaitsWinner = stance.promise === null && told.sealed && told.stamp[2] === record.epoch;
        const said = peers.recent(to, record, turn.nowMs);
        if (moreToCome || awaitsWinner || !concerns({ name: to, told, said }, report, record)) continue;
      }
      this.told.set(to, report);
      const theirs = peers.last(to)?.report.stamp;
      const behind = !theirs || compareStamps(theirs, report.stamp) < 0;
      const relay = behind && (relays || !told) && !this.relayedTo.has(to);
      if (relay) this.relayedTo.add(to);
      turn.act({ kind: 'send', to, report: relay ? withRecord() : report });
    }
    for (const to of this.misled) turn.act({ kind: 'send', to, report: withRecord() });
    this.misled.clear();
  }

  private onRecord(record: GroupRecord, nowMs: number): void {
    this.recordSinceMs = nowMs;
    this.relayedTo.clear();
    for (const name of this.told.keys()) if (!memberOf(record, name)) this.told.delete(name);
  }
}
