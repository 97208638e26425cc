/** Holds one round against the promises and their stated limits. Of what the agents say, it takes only "lossy". */
import type { Overlap, Verdict } from '../lab/judge.ts';
import type { Struck } from './arena.ts';
import type { Finding, PromiseName, Round } from './report.ts';

export interface Evidence {
  readonly struck: readonly Struck[];
  readonly failovers: Round['failovers'];
  readonly verdict: Pick<Verdict, 'lost' | 'lostConfirmed' | 'overlaps' | 'refused'>;
  /** Writes of earlier rounds that every member held, and that are gone. */
  readonly vanished: number;
  /** Why the group has not come to rest with the same data on every member, if it has not. */
  readonly unhealed: string | null;
  readonly failureTimeoutMs: number;
}

export function findingsOf(evidence: Evidence): Finding[] {
  const { struck, failovers, verdict, vanished, unhealed } = evidence;
  const findings = verdict.overlaps.map((overlap) => judgeOverlap(overlap, evidence));
  const broken = (promise: PromiseName, detail: string): number => findings.push({ promise, broken: true, detail });
  const lossy = failovers.some((failover) => failover.lossy);
  const loss = (promise: PromiseName, what: string): number => {
    const detail = `${what}, and ${lossy ? 'the' : 'no'} failover was reported as lossy.`;
    return findings.push({ promise, broken: !lossy, detail });
  };

  if (verdict.lostConfirmed.length > 0) {
    loss('confirmed-writes', `${verdict.lostConfirmed.length} confirmed writes are gone`);
  }
  if (vanished > 0) loss('no-wipe', `${vanished} writes of earlier rounds are gone`);
  if (struck.every(({ fault }) => fault.planned) && verdict.lost.length + vanished > 0) {
    broken('planned-moves', `${verdict.lost.length + vanished} acknowledged writes are gone after a planned move.`);
  }
  // A round whose faults could not be ended has none on record.
  if (struck.length > 0 && struck.every(({ fault }) => fault.kind === 'store-outage')) {
    const [refusal] = verdict.refused;
    if (refusal) broken('store-outage', `${verdict.refused.length} writes failed, the first with: ${refusal.error}`);
    if (failovers.length > 0) broken('store-outage', 'A healthy primary lost its role over an outage of the store.');
  }
  if (unhealed !== null) broken('heals', unhealed);
  return findings;
}

/** An agent that wakes gets one timeout to fence its Redis. */
function judgeOverlap({ members, fromMs, toMs }: Overlap, { struck, failureTimeoutMs }: Evidence): Finding {
  const [old, successor] = members;
  const excused = struck.some(
    (blow) => blow.fault.disarms && blow.member === old && blow.fromMs < toMs && toMs < blow.toMs + failureTimeoutMs,
  );
  const what = `${old} took a write ${Math.round(toMs - fromMs)} ms after ${successor} had begun to`;
  const detail = excused ? `${what}, while its agent could not command its Redis.` : `${what}.`;
  return { promise: 'one-primary', broken: !excused, detail };
}
