import type { Mode } from '../lab/host.ts';
import type { StoreKind } from '../lab/servers/server.ts';

export const FAULT_KINDS = [
  'kill',
  'freeze',
  'wipe',
  'partition',
  'store-outage',
  'bad-config',
  'switchover',
  'restart',
  'proxy',
  'lost-reply',
] as const;

export type FaultKind = (typeof FAULT_KINDS)[number];

/** The faults that are done only with `--proxy`. */
export const PROXY_FAULT_KINDS = ['proxy', 'lost-reply'] as const satisfies readonly FaultKind[];

/** The faults for which each member needs a network namespace. */
export const NETWORK_FAULT_KINDS = ['partition', 'lost-reply'] as const satisfies readonly FaultKind[];

/** The faults that can be done to a deployed group. Each is a way to delete a pod. */
export const POD_FAULT_KINDS = ['kill', 'restart'] as const satisfies readonly FaultKind[];

/** The flags of `chaos`. Durations are in milliseconds. */
export interface ChaosFlags {
  readonly store: StoreKind;
  readonly mode: Mode;
  readonly members: number;
  readonly duration: number;
  readonly rounds?: number;
  readonly seed: number;
  readonly faults?: readonly FaultKind[];
  readonly failureTimeout: number;
  readonly writeInterval: number;
  readonly redisServer?: string;
  readonly proxy?: boolean;
  /** Set only by `--[no-]durable`. The proxies' default is on. */
  readonly durable?: boolean;
  readonly html?: string;
  readonly logs?: string;
  readonly json?: boolean;
  /** Set only by `--group`, never by a variable. The flags below it apply only to a deployed group. */
  readonly group?: string;
  readonly namespace?: string;
  readonly yes?: boolean;
  readonly interval: number;
  readonly healTimeout: number;
  readonly user?: string;
  readonly redisPasswordFile?: string;
  readonly tlsDir?: string;
}
