import { memberOf, type GroupRecord } from '../model/record.ts';
import type { Report } from '../model/report.ts';

export interface Heard {
  readonly report: Report;
  readonly atMs: number;
}

/** The last word of each other member. */
export class Peers {
  private readonly heard = new Map<string, Heard>();
  private readonly missedAtMs = new Map<string, number>();

  hear(report: Report, nowMs: number): void {
    this.heard.set(report.name, { report, atMs: nowMs });
  }

  last(name: string): Heard | undefined {
    return this.heard.get(name);
  }

  /** When a member was last heard or, if never, first missed. */
  silentSinceMs(name: string, nowMs: number): number {
    if (!this.missedAtMs.has(name)) this.missedAtMs.set(name, nowMs);
    return this.heard.get(name)?.atMs ?? this.missedAtMs.get(name) ?? nowMs;
  }

  /** A member's report, if it came within T. */
  recent(name: string, record: GroupRecord, nowMs: number): Report | undefined {
    const heard = this.heard.get(name);
    const fresh = heard && heard.report.groupId === record.groupId && nowMs - heard.atMs < record.timeoutMs;
    return fresh ? heard.report : undefined;
  }

  /** A member's report, if it came within T and speaks of the record's epoch. */
  current(name: string, record: GroupRecord, nowMs: number): Report | undefined {
    const report = this.recent(name, record, nowMs);
    return report?.stamp[2] === record.epoch ? report : undefined;
  }

  /** How many of the record's members are in touch, this one included. */
  inTouch(record: GroupRecord, nowMs: number): number {
    return 1 + record.members.filter((member) => this.recent(member.name, record, nowMs)).length;
  }

  forgetAllBut(record: GroupRecord): void {
    for (const byName of [this.heard, this.missedAtMs]) {
      for (const name of byName.keys()) if (!memberOf(record, name)) byName.delete(name);
    }
  }
}
