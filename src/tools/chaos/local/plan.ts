/** Chooses a round's faults. The choice depends only on the seed and the round's number. */
import type { FaultKind } from '../options.ts';
import { seededRandom } from '../seeded-random.ts';
import { FAULTS, type LocalFault } from './faults.ts';

/** The share of rounds that have two faults. */
const DOUBLE_SHARE = 0.35;

export interface ScheduledFault {
  readonly fault: LocalFault;
  /** The member's index when the round begins: 0 is the primary, and the replicas follow by name. */
  readonly memberIndex: number;
  /** The pause before the fault, in failure timeouts. */
  readonly delayInTimeouts: number;
}

export interface RoundPlan {
  readonly scheduled: readonly ScheduledFault[];
  /** How long the faults last after the last one is injected, in failure timeouts. */
  readonly holdInTimeouts: number;
}

export function planRound(seed: number, round: number, kinds: readonly FaultKind[], members: number): RoundPlan {
  const { random, below, pickMember } = seededRandom(seed, round);
  const draw = (among: readonly LocalFault[]): LocalFault | undefined => {
    // The kind is drawn first, so that a kind with many faults comes no more often than one with few.
    const offered = kinds.filter((kind) => among.some((fault) => fault.kind === kind));
    const kind = offered[below(offered.length)];
    const faults = among.filter((fault) => fault.kind === kind);
    return faults[below(faults.length)];
  };

  const scheduled: ScheduledFault[] = [];
  const first = draw(FAULTS);
  const memberIndex = pickMember(members);
  if (first) scheduled.push({ fault: first, memberIndex, delayInTimeouts: 0 });
  // The second fault hits another member, and may come in the middle of the election that the first has caused.
  const second = draw(FAULTS.filter((fault) => !hitsAll(fault)));
  if (first && !hitsAll(first) && second && random() < DOUBLE_SHARE) {
    scheduled.push({
      fault: second,
      memberIndex: (memberIndex + 1 + below(members - 1)) % members,
      delayInTimeouts: random() ** 2 * 1.5,
    });
  }
  return { scheduled, holdInTimeouts: scheduled.every(({ fault }) => fault.instant) ? 0.5 : 0.25 + random() ** 2 * 6 };
}

function hitsAll(fault: LocalFault): boolean {
  return fault.what.includes('every');
}
