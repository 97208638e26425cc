/** What chaos needs of a group, whether it runs on this machine or is deployed. */
import type { ServingRecord } from '../../core/model/record.ts';
import type { MemberStatus } from '../../core/model/status.ts';
import type { RedisTarget } from '../lab/client.ts';
import type { Span } from '../lab/write-audit.ts';
import type { WaitOptions } from '../lab/wait.ts';
import type { FaultKind } from './options.ts';

export interface MemberUnderTest extends RedisTarget {
  /** Null if its agent does not answer. */
  status(): Promise<MemberStatus | null>;
}

/** One primary takes writes, and all the others are its ready voters. */
export interface GroupAtRest {
  readonly primary: MemberUnderTest;
  /** Sorted by name. */
  readonly replicas: readonly MemberUnderTest[];
  readonly record: ServingRecord;
}

export interface FaultDescription {
  readonly kind: FaultKind;
  /** The fault in words, with `%` for the member's name. A fault with no `%` hits the whole group or its store. */
  readonly what: string;
  /** The fault is a planned move, which may lose no write. */
  readonly planned?: true;
  /** The member's agent cannot command its Redis during the fault, which is a stated limit of "one primary". */
  readonly disablesAgent?: true;
  readonly freezesRedis?: true;
}

export interface InjectedFault extends Span {
  readonly fault: FaultDescription;
  readonly member: string | null;
  /** The proxies that the fault ends, or may cut off from a primary that serves. */
  readonly proxiesHit?: readonly string[];
}

export interface RoundKeys {
  /** The set that this round writes to. */
  readonly key: string;
  readonly expiryMs?: number;
  /** The sets of earlier rounds that must still be there. */
  readonly earlier: readonly string[];
}

/** A `UserError` from any method ends the run, and does not count as a broken promise. */
export interface GroupUnderTest {
  readonly members: readonly MemberUnderTest[];
  /** With `--proxy`, one beside each member. */
  readonly proxies?: readonly RedisTarget[];
  /** How long the group may take to heal. */
  readonly healWait: WaitOptions;
  prepare(round: number): Promise<RoundKeys>;
  /** Injects a round's faults, and returns when they have ended. `rest` is how the last round left the group. */
  injectFaults(round: number, rest: GroupAtRest): Promise<InjectedFault[]>;
  waitUntilAtRest(): Promise<GroupAtRest>;
  /** What the members have logged since a time on the wall clock. */
  log?(sinceMs: number): string;
}
