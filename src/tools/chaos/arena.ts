/** What the monkey needs of a group, be it one on this machine or a deployed one. */
import type { ServingRecord } from '../../core/model/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import type { Target } from '../lab/client.ts';
import type { Span } from '../lab/judge.ts';
import type { WaitOptions } from '../lab/wait.ts';
import type { FaultKind } from './options.ts';

export interface Member extends Target {
  /** Null if its agent does not answer. */
  status(): Promise<MemberStatus | null>;
}

/** One primary takes writes, and all the others are its ready voters. */
export interface AtRest {
  readonly primary: Member;
  /** By name. */
  readonly replicas: readonly Member[];
  readonly record: ServingRecord;
}

export interface FaultTraits {
  readonly kind: FaultKind;
  /** `%` stands for the member. Without one, the fault is done to the group or its store. */
  readonly what: string;
  /** It is a planned move, which may lose no write. */
  readonly planned?: true;
  /** The member's agent cannot command its Redis meanwhile, which is where "one primary" has its limit. */
  readonly disarms?: true;
}

export interface Struck extends Span {
  readonly fault: FaultTraits;
  readonly member: string | null;
}

export interface RoundKeys {
  /** The set that this round writes to. */
  readonly key: string;
  readonly expiryMs?: number;
  /** The sets of earlier rounds that must still be there. */
  readonly earlier: readonly string[];
}

/** A UserError from any of these ends the run, and is not held against the group. */
export interface Arena {
  readonly members: readonly Member[];
  /** How long the group may take to heal. */
  readonly patience: WaitOptions;
  prepare(round: number): Promise<RoundKeys>;
  /** Deals a round's faults, and returns when they have ended. `rest` is how the last round left the group. */
  strike(round: number, rest: AtRest): Promise<Struck[]>;
  settle(): Promise<AtRest>;
  /** What the members have logged since a time on the wall clock. */
  log?(sinceMs: number): string;
}
