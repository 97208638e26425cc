const MAX_ENTRIES = 50_000;

/** What a parked Redis prints several times a second. */
const PARKED_CHATTER = /127\.0\.0\.1:0\b|REPLICA sync started|Error condition on socket for SYNC: Connection refused/;
const REDIS_TIME = /^\d+:[A-Z] (\d\d \w{3} \d{4} [\d:.]{12}) /;
const AGENT_TIME = /^\{.*?"time":(\d+|"[^"]+")/;

export interface GroupLogLine {
  /** Wall clock: the line's own time where it has one, else when it arrived. */
  readonly atMs: number;
  readonly source: string;
  readonly text: string;
}

/** The output of all of a group's processes, and the faults done to them. Only the newest lines are kept. */
export class GroupLog {
  private lines: GroupLogLine[] = [];

  add(source: string, text: string): void {
    if (PARKED_CHATTER.test(text) && REDIS_TIME.test(text)) return;
    if (this.lines.length >= MAX_ENTRIES) this.lines = this.lines.slice(MAX_ENTRIES / 10);
    this.lines.push({ atMs: timeOf(text) || Date.now(), source, text });
  }

  /** Merged by time. */
  entries(source?: string): GroupLogLine[] {
    return this.lines.filter((line) => !source || line.source === source).sort((a, b) => a.atMs - b.atMs);
  }

  text(source?: string, sinceMs = 0): string {
    const clock = (atMs: number): string => new Date(atMs).toISOString().slice(11, 23);
    return this.entries(source)
      .filter((line) => line.atMs >= sinceMs)
      .map((line) => `${clock(line.atMs)} ${line.source.padEnd(7)} ${line.text.replace(REDIS_TIME, '')}`)
      .join('\n');
  }
}

function timeOf(text: string): number {
  const stamp = (REDIS_TIME.exec(text) ?? AGENT_TIME.exec(text))?.[1] ?? '';
  return Number(stamp) || Date.parse(stamp.replaceAll('"', ''));
}
