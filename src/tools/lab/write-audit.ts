/** Compares the writes that a client saw acknowledged with those that are left, and asks no agent. Times are performance.now(). */

/** A write that Redis acknowledged. It ran at some instant between the two times. */
export interface AcknowledgedWrite {
  readonly id: string;
  readonly member: string;
  /** Redis's replication id, which is new with every promotion. */
  readonly term: string;
  readonly sentAtMs: number;
  readonly ackedAtMs: number;
  /** `WAIT` said that half of the group, rounded down, had it. */
  confirmed: boolean;
}

/** A write that failed on the member that acknowledged the latest one. A replica's READONLY is no refusal. */
export interface RefusedWrite {
  readonly member: string;
  readonly atMs: number;
  readonly error: string;
}

export interface Span {
  readonly fromMs: number;
  readonly toMs: number;
}

export interface WriteHistory extends Span {
  /** In the order of their acknowledgement. */
  readonly writes: readonly AcknowledgedWrite[];
  readonly refusals: readonly RefusedWrite[];
}

/** A time during which one member was certainly primary. */
export interface Term extends Span {
  readonly member: string;
}

export interface Overlap extends Span {
  readonly members: readonly [string, string];
}

export interface WriteAudit {
  readonly acknowledged: number;
  readonly confirmed: number;
  /** Acknowledged writes that are gone, confirmed or not. */
  readonly lost: readonly AcknowledgedWrite[];
  readonly lostConfirmed: readonly AcknowledgedWrite[];
  readonly refused: readonly RefusedWrite[];
  readonly terms: readonly Term[];
  /** The times during which two members both took writes. */
  readonly overlaps: readonly Overlap[];
  /** The longest gap between acknowledged writes that survive. */
  readonly outageMs: number;
}

export function auditWrites(history: WriteHistory, survivors: ReadonlySet<string>): WriteAudit {
  const { writes } = history;
  const lost = writes.filter((write) => !survivors.has(write.id));
  const terms = termsOf(writes);
  return {
    acknowledged: writes.length,
    confirmed: writes.filter((write) => write.confirmed).length,
    lost,
    lostConfirmed: lost.filter((write) => write.confirmed),
    refused: history.refusals,
    terms,
    overlaps: overlapsOf(terms),
    outageMs: gapsOf(history, survivors).reduce((longest, gap) => Math.max(longest, gap.toMs - gap.fromMs), 0),
  };
}

/** Every gap between surviving writes. The history's ends count too, so that an outage that never ended is seen. */
export function gapsOf(history: WriteHistory, survivors: ReadonlySet<string>): Span[] {
  const times = history.writes.filter((write) => survivors.has(write.id)).map((write) => write.ackedAtMs);
  return [...times, history.toMs].map((toMs, index) => ({ fromMs: times[index - 1] ?? history.fromMs, toMs }));
}

/** From a term's first acknowledgement to its last sending: a slow reply can only shorten that, never stretch it. */
function termsOf(writes: readonly AcknowledgedWrite[]): Term[] {
  const terms = new Map<string, Term>();
  for (const { member, term, sentAtMs, ackedAtMs } of writes) {
    const key = `${member} ${term}`;
    const known = terms.get(key) ?? { fromMs: ackedAtMs, toMs: sentAtMs };
    terms.set(key, { member, fromMs: known.fromMs, toMs: Math.max(known.toMs, sentAtMs) });
  }
  return [...terms.values()];
}

function overlapsOf(terms: readonly Term[]): Overlap[] {
  return terms.flatMap((earlier, index) =>
    terms
      .slice(index + 1)
      .filter((later) => later.member !== earlier.member && earlier.toMs > later.fromMs && later.toMs > earlier.fromMs)
      .map((later) => ({
        members: [earlier.member, later.member] as const,
        fromMs: later.fromMs,
        toMs: Math.max(later.fromMs, Math.min(earlier.toMs, later.toMs)),
      })),
  );
}
