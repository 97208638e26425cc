import { createHash } from 'node:crypto';

/** The share of faults that hit the primary. */
const PRIMARY_SHARE = 0.6;

export interface SeededRandom {
  /** A number from 0 up to, but not including, 1. */
  readonly random: () => number;
  readonly below: (limit: number) => number;
  /** The index of the member that a fault hits: 0 is the primary, and the replicas follow by name. */
  readonly pickMember: (members: number) => number;
}

/** Random numbers that depend only on the seed and the round's number. */
export function seededRandom(seed: number, round: number): SeededRandom {
  let draws = 0;
  const random = (): number =>
    createHash('sha256').update(`${seed} ${round} ${draws++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (limit: number): number => Math.floor(random() * limit);
  return { random, below, pickMember: (members) => (random() < PRIMARY_SHARE ? 0 : 1 + below(members - 1)) };
}
