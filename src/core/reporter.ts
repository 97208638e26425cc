import { compareStamps, entryOf, stampOf, type GroupRecord } from './record.ts';
import { sameUsers } from './redis.ts';
import { REPORT_FORMAT, type Heartbeat, type Report } from './report.ts';
import type { Situation, Stance } from './situation.ts';
import type { Turn } from './turn.ts';

export function describeRedis(turn: Turn, self: Situation, stance?: Stance): Report['redis'] {
  const { view } = self.redis;
  if (!view || self.redis.silentFor(turn, self.options.busyTimeoutMs)) return null;
  return {
    runId: view.runId,
    loading: view.loading,
    linked: stance?.linked ?? false,
    lagBytes: stance?.lagBytes ?? null,
    replId: view.replId,
    holding: self.data.holding,
  };
}

function sameHeartbeat(a: Heartbeat | null, b: Heartbeat | null): boolean {
  if (!a || !b) return a === b;
  const same = a.leased === b.leased && a.writable === b.writable && a.awaits === b.awaits && a.lineage === b.lineage;
  return same && sameUsers(a.admitted, b.admitted);
}

/** Whether two reports differ only in what can wait for the next beat. */
export function sameNews(a: Report, b: Report): boolean {
  return (
    compareStamps(a.stamp, b.stamp) === 0 &&
    a.unfit === b.unfit &&
    a.stopping === b.stopping &&
    a.readable === b.readable &&
    a.suspects === b.suspects &&
    a.sealed === b.sealed &&
    a.restoring === b.restoring &&
    a.released === b.released &&
    a.testimony?.runId === b.testimony?.runId &&
    a.redis?.runId === b.redis?.runId &&
    a.redis?.loading === b.redis?.loading &&
    a.redis?.linked === b.redis?.linked &&
    a.redis?.holding.kind === b.redis?.holding.kind &&
    sameHeartbeat(a.heartbeat, b.heartbeat)
  );
}

/** Tells the peers: news at once, and the rest on the beat. */
export class Reporter {
  private last: Report | null = null;
  private arrivedAt: number | null = null;
  private hasNews = false;
  /** The election that the last report to everybody was sealed for. */
  private sealedIn: number | null = null;
  private beats = 0;
  private readonly owed = new Set<string>();
  /** Who has been sent the present record. They get it again only on a beat, in case it was lost. */
  private readonly relayedTo = new Set<string>();

  owe(name: string): void {
    this.owed.add(name);
    this.relayedTo.delete(name);
  }

  tell(turn: Turn, self: Situation, record: GroupRecord, stance: Stance, beat: boolean): void {
    const { name, incarnation } = self.options;
    // A restarted agent has nothing to say until it has seen its Redis: "down" would cost it its place.
    if (!self.redis.view && self.redis.down === null && !turn.passed(self.startedAtMs + record.timeoutMs)) return;
    const report: Report = {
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
      heartbeat: stance.heartbeat ?? null,
      promise: stance.promise ?? null,
      suspects: stance.suspects ?? false,
      sealed: stance.sealed ?? false,
      released: stance.released ?? false,
      testimony: stance.testimony ?? null,
      restoring: stance.restoring,
    };
    const { last } = this;
    const arrivedAt = stance.arrivedAt ?? null;
    // Replicas need less of each other than of the primary, so they speak among themselves on every other beat.
    const onBeat = beat && (++this.beats % 2 === 0 || !stance.promise || report.suspects);
    this.hasNews ||= !last || !sameNews(last, report);
    // Redis's answer to a command is news again, and so is a follower's first promise. One report does for both.
    const moreToCome = self.redis.changing || (stance.promise === null && this.sealedIn === record.epoch);
    const toAll = onBeat || (this.hasNews && !moreToCome);
    if (toAll) {
      this.hasNews = false;
      this.sealedIn = report.sealed ? record.epoch : null;
    }
    const promises = report.promise !== null && report.promise !== last?.promise && entryOf(record, name) !== undefined;
    const toPrimary = beat || promises || (arrivedAt !== null && arrivedAt !== this.arrivedAt);
    if (beat || !last || compareStamps(last.stamp, report.stamp) !== 0) this.relayedTo.clear();
    this.last = report;
    this.arrivedAt = arrivedAt;
    if (!toAll && !toPrimary && this.owed.size === 0) return;

    for (const { name: to } of record.members) {
      if (to === name || !(toAll || this.owed.has(to) || (toPrimary && to === record.primary?.name))) continue;
      const theirs = self.peers.last(to)?.report.stamp;
      const behind = (!theirs || compareStamps(theirs, report.stamp) < 0) && !this.relayedTo.has(to);
      if (behind) this.relayedTo.add(to);
      turn.act({
        kind: 'send',
        to,
        report: behind ? { ...report, relay: { record, version: self.ledger.version } } : report,
      });
    }
    this.owed.clear();
  }
}
