import { createHash } from 'node:crypto';

const PRIMARY_SHARE = 0.6;

export interface Dice {
  /** From 0 up to 1. */
  readonly random: () => number;
  readonly below: (limit: number) => number;
  /** Whom a fault hits: 0 is the primary, and the replicas follow by name. */
  readonly placeAmong: (members: number) => number;
}

/** Their throws follow from the seed and the round's number alone. */
export function diceOf(seed: number, round: number): Dice {
  let draws = 0;
  const random = (): number =>
    createHash('sha256').update(`${seed} ${round} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit: number): number => Math.floor(random() * limit);
  return { random, below, placeAmong: (members) => (random() < PRIMARY_SHARE ? 0 : 1 + below(members - 1)) };
}
