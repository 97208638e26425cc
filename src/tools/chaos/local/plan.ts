/** Which faults a round has. It follows from the seed and the round's number alone. */
import { diceOf } from '../dice.ts';
import type { FaultKind } from '../options.ts';
import { FAULTS, type Fault } from './faults.ts';

const DOUBLE_SHARE = 0.35;

export interface Blow {
  readonly fault: Fault;
  /** The member's place when the round begins: 0 is the primary, and the replicas follow by name. */
  readonly place: number;
  /** The pause before it, in failure timeouts. */
  readonly after: number;
}

export interface RoundPlan {
  readonly blows: readonly Blow[];
  /** How long the faults last after the last blow, in failure timeouts. */
  readonly hold: number;
}

export function planRound(seed: number, round: number, kinds: readonly FaultKind[], members: number): RoundPlan {
  const { random, below, placeAmong } = diceOf(seed, round);
  const draw = (among: readonly Fault[]): Fault | undefined => {
    // First the kind, so that a kind with many faults comes no more often than one with few.
    const offered = kinds.filter((kind) => among.some((fault) => fault.kind === kind));
    const kind = offered[below(offered.length)];
    const faults = among.filter((fault) => fault.kind === kind);
    return faults[below(faults.length)];
  };

  const blows: Blow[] = [];
  const first = draw(FAULTS);
  const place = placeAmong(members);
  if (first) blows.push({ fault: first, place, after: 0 });
  // The second goes to another member, and may come in the middle of the election that the first has caused.
  const second = draw(FAULTS.filter((fault) => !hitsAll(fault)));
  if (first && !hitsAll(first) && second && random() < DOUBLE_SHARE) {
    blows.push({ fault: second, place: (place + 1 + below(members - 1)) % members, after: random() ** 2 * 1.5 });
  }
  return { blows, hold: blows.every(({ fault }) => fault.instant) ? 0.5 : 0.25 + random() ** 2 * 6 };
}

function hitsAll(fault: Fault): boolean {
  return fault.what.includes('every');
}
