/** What `chaos --json` prints. Times are milliseconds since the first round. Fields may be added; none changes. */
import type { RoleChange } from '../../core/model/record.ts';
import type { Span } from '../lab/write-audit.ts';
import type { FaultKind } from './options.ts';

export const GROUP_PROMISES = {
  'one-primary': 'One primary',
  'confirmed-writes': 'Confirmed writes last',
  'planned-moves': 'Planned moves lose nothing',
  'no-wipe': 'No wipe',
  'store-outage': 'The store is off the hot path',
  heals: 'It heals',
} as const;

/** Checked with `--proxy`. */
const PROXY_PROMISES = {
  'unseen-moves': 'Proxy: planned moves are unseen',
  'never-twice': 'Proxy: never twice',
  'no-hang': 'Proxy: no hang',
  'durable-writes': 'Proxy: acknowledged writes last',
} as const;

export const PROMISES = { ...GROUP_PROMISES, ...PROXY_PROMISES } as const;

export type PromiseName = keyof typeof PROMISES;

export interface PromiseFinding {
  readonly promise: PromiseName;
  /** False if the finding falls under one of the promise's stated limits. */
  readonly broken: boolean;
  readonly detail: string;
}

export interface FaultSpan extends Span {
  readonly kind: FaultKind;
  readonly what: string;
  readonly member: string | null;
}

export interface WriteTotals {
  readonly acknowledged: number;
  readonly confirmed: number;
  readonly lost: number;
  readonly lostConfirmed: number;
}

/** What the proxies' clients saw. Increments and locks count among `acknowledged` and `lost` too. */
export interface ProxiedTotals {
  readonly acknowledged: number;
  readonly increments: number;
  readonly locks: number;
  readonly lost: number;
  readonly lostIncrements: number;
  readonly lostLocks: number;
  readonly valuesGivenTwice: number;
  readonly locksGrantedTwice: number;
  readonly doneTwice: number;
  readonly errors: number;
  readonly closedConnections: number;
  readonly longestWaitMs: number;
}

export interface ChaosRound extends Span {
  readonly number: number;
  readonly faults: readonly FaultSpan[];
  readonly failovers: readonly Pick<RoleChange, 'epoch' | 'from' | 'to' | 'cause' | 'lossy'>[];
  readonly writes: WriteTotals;
  /** Only with `--proxy`. */
  readonly proxied?: ProxiedTotals;
  /** The longest gap between acknowledged writes that survive. */
  readonly outage: Span;
  readonly overlaps: readonly (Span & { readonly members: readonly string[] })[];
  /** From the end of the faults until every member was ready. Null if the group never healed. */
  readonly healedInMs: number | null;
  readonly findings: readonly PromiseFinding[];
  /** The members' logs, for a round that broke a promise. */
  readonly log: readonly string[];
}

export type SeenRole = 'primary' | 'fenced' | 'replica' | 'parked' | 'no-answer';

export interface RoleSpan extends Span {
  readonly member: string;
  readonly role: SeenRole;
}

export interface DeployedTarget {
  /** The API server's origin. */
  readonly server: string;
  readonly context: string | null;
  readonly namespace: string;
  readonly group: string;
  /** The least time between two faults. */
  readonly intervalMs: number;
}

export interface ChaosSetup {
  readonly seed: number;
  readonly store: string;
  readonly mode: string;
  readonly members: readonly string[];
  readonly failureTimeoutMs: number;
  readonly writeIntervalMs: number;
  readonly faults: readonly FaultKind[];
  readonly redis: string;
  readonly startedAt: string;
  /** Only for a deployed group. */
  readonly deployed?: DeployedTarget;
  /** Only with `--proxy`. The names are in the order of `members`. */
  readonly proxy?: { readonly durable: boolean; readonly names: readonly string[] };
}

export interface ChaosReport extends ChaosSetup {
  readonly format: 1;
  readonly ok: boolean;
  readonly durationMs: number;
  readonly writes: WriteTotals;
  /** Only with `--proxy`. */
  readonly proxied?: ProxiedTotals;
  readonly rounds: readonly ChaosRound[];
  readonly roles: readonly RoleSpan[];
}

export const lengthOf = (span: Span): number => span.toMs - span.fromMs;

export const isBroken = (round: ChaosRound): boolean => round.findings.some((finding) => finding.broken);

export function reportOf(setup: ChaosSetup, rounds: readonly ChaosRound[], roles: readonly RoleSpan[]): ChaosReport {
  const sum = (key: keyof WriteTotals): number => rounds.reduce((total, round) => total + round.writes[key], 0);
  const writes = {
    acknowledged: sum('acknowledged'),
    confirmed: sum('confirmed'),
    lost: sum('lost'),
    lostConfirmed: sum('lostConfirmed'),
  };
  const durationMs = rounds.at(-1)?.toMs ?? 0;
  const seen = roles.filter((span) => span.fromMs < durationMs);
  const clipped = seen.map((span) => ({ ...span, toMs: Math.min(span.toMs, durationMs) }));
  const totals = {
    writes,
    ...(setup.proxy && { proxied: sumOfProxied(rounds.flatMap((round) => round.proxied ?? [])) }),
  };
  return { format: 1, ok: !rounds.some(isBroken), ...setup, durationMs, ...totals, rounds, roles: clipped };
}

function sumOfProxied(rounds: readonly ProxiedTotals[]): ProxiedTotals {
  const sum = (key: keyof ProxiedTotals): number => rounds.reduce((total, round) => total + round[key], 0);
  return {
    acknowledged: sum('acknowledged'),
    increments: sum('increments'),
    locks: sum('locks'),
    lost: sum('lost'),
    lostIncrements: sum('lostIncrements'),
    lostLocks: sum('lostLocks'),
    valuesGivenTwice: sum('valuesGivenTwice'),
    locksGrantedTwice: sum('locksGrantedTwice'),
    doneTwice: sum('doneTwice'),
    errors: sum('errors'),
    closedConnections: sum('closedConnections'),
    longestWaitMs: Math.max(0, ...rounds.map((round) => round.longestWaitMs)),
  };
}
