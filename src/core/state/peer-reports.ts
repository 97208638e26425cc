import { entryOf, epochIn, memberOf, type GroupRecord } from '../model/record.ts';
import type { Report } from '../model/report.ts';

export interface ReceivedReport {
  readonly report: Report;
  readonly atMs: number;
}

/** The last report of each other member. */
export class PeerReports {
  private readonly received = new Map<string, ReceivedReport>();
  private readonly expectedSinceMs = new Map<string, number>();

  onReport(report: Report, nowMs: number): void {
    this.received.set(report.name, { report, atMs: nowMs });
  }

  /** Starts to count the silence of each member that is not on the roster, in case this agent never hears from it. */
  expectUnadmitted(record: GroupRecord, nowMs: number): void {
    for (const { name } of record.members) {
      if (!entryOf(record, name) && !this.expectedSinceMs.has(name)) this.expectedSinceMs.set(name, nowMs);
    }
  }

  /** When a member last reported or, if it never has, when it was first expected to. */
  silentSinceMs(name: string): number {
    return this.received.get(name)?.atMs ?? this.expectedSinceMs.get(name) ?? Infinity;
  }

  /** A member's last report, however old. */
  last(name: string): ReceivedReport | undefined {
    return this.received.get(name);
  }

  /** A member's last report, if it came within T. */
  recent(name: string, record: GroupRecord, nowMs: number): Report | undefined {
    const last = this.received.get(name);
    const isRecent = last && last.report.groupId === record.groupId && nowMs - last.atMs < record.timeoutMs;
    return isRecent ? last.report : undefined;
  }

  /** A member's last report, if it came within T and is of the record's epoch. */
  current(name: string, record: GroupRecord, nowMs: number): Report | undefined {
    const report = this.recent(name, record, nowMs);
    return report && epochIn(report.stamp) === record.epoch ? report : undefined;
  }

  /** The recent reports of the members that could keep a stopping primary's data: they stay, and hold no foreign keys. */
  staying(record: GroupRecord, nowMs: number): Report[] {
    return record.members
      .flatMap(({ name }) => this.recent(name, record, nowMs) ?? [])
      .filter(({ stopping, redis }) => !stopping && redis?.dataState.kind !== 'foreign');
  }

  /** How many of the record's members are in touch, this one included. */
  countInTouch(record: GroupRecord, nowMs: number): number {
    return 1 + record.members.filter((member) => this.recent(member.name, record, nowMs)).length;
  }

  forgetUnlisted(record: GroupRecord): void {
    for (const byName of [this.received, this.expectedSinceMs]) {
      for (const name of byName.keys()) if (!memberOf(record, name)) byName.delete(name);
    }
  }
}
