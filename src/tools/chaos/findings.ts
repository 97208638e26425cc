/**
 * Checks one round against the promises and their stated limits. The only word of the agents that it trusts is whether
 * a failover was lossy.
 */
import type { Overlap, WriteAudit } from '../lab/write-audit.ts';
import type { InjectedFault } from './group-under-test.ts';
import type { PromiseFinding, PromiseName, ChaosRound } from './report.ts';

export interface RoundEvidence {
  readonly injected: readonly InjectedFault[];
  readonly failovers: ChaosRound['failovers'];
  readonly writeCheck: Pick<WriteAudit, 'lost' | 'lostConfirmed' | 'overlaps' | 'refused'>;
  /** Writes of earlier rounds that every member held, and that are gone. */
  readonly vanished: number;
  /** Why the group has not come to rest with the same data on every member, if it has not. */
  readonly unhealed: string | null;
  readonly failureTimeoutMs: number;
}

export function findingsOf(evidence: RoundEvidence): PromiseFinding[] {
  const { injected, failovers, writeCheck, vanished, unhealed } = evidence;
  const findings = writeCheck.overlaps.map((overlap) => overlapFinding(overlap, evidence));
  const broken = (promise: PromiseName, detail: string): number => findings.push({ promise, broken: true, detail });
  const lossy = failovers.some((failover) => failover.lossy);
  const loss = (promise: PromiseName, what: string): number => {
    const detail = `${what}, and ${lossy ? 'the' : 'no'} failover was reported as lossy.`;
    return findings.push({ promise, broken: !lossy, detail });
  };

  if (writeCheck.lostConfirmed.length > 0) {
    loss('confirmed-writes', `${writeCheck.lostConfirmed.length} confirmed writes are gone`);
  }
  if (vanished > 0) loss('no-wipe', `${vanished} writes of earlier rounds are gone`);
  if (injected.every(({ fault }) => fault.planned) && writeCheck.lost.length + vanished > 0) {
    broken('planned-moves', `${writeCheck.lost.length + vanished} acknowledged writes are gone after a planned move.`);
  }
  if (isOnlyStoreOutage(injected)) {
    const [refusal] = writeCheck.refused;
    if (refusal) broken('store-outage', `${writeCheck.refused.length} writes failed, the first with: ${refusal.error}`);
    if (failovers.length > 0) broken('store-outage', 'A healthy primary lost its role over an outage of the store.');
  }
  if (unhealed !== null) broken('heals', unhealed);
  return findings;
}

export function isOnlyStoreOutage(injected: readonly InjectedFault[]): boolean {
  // `injected` is empty if the round's faults could not be ended.
  return injected.length > 0 && injected.every(({ fault }) => fault.kind === 'store-outage');
}

/**
 * An overlap is within the stated limit while the old primary's agent is disabled, and for one failure timeout after.
 */
function overlapFinding(
  { members, fromMs, toMs }: Overlap,
  { injected, failureTimeoutMs }: RoundEvidence,
): PromiseFinding {
  const [old, successor] = members;
  const excused = injected.some(
    (each) =>
      each.fault.disablesAgent && each.member === old && each.fromMs < toMs && toMs < each.toMs + failureTimeoutMs,
  );
  const what = `${old} took a write ${Math.round(toMs - fromMs)} ms after ${successor} had begun to`;
  const detail = excused ? `${what}, while its agent could not command its Redis.` : `${what}.`;
  return { promise: 'one-primary', broken: !excused, detail };
}
