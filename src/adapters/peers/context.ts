import type { DnsCache } from '../../base/dns-cache.ts';
import type { Observation } from '../../core/io.ts';
import type { Identity } from './handshake.ts';

export type PeerObservation = Extract<Observation, { kind: 'report' | 'peerConnected' }>;

/** What all of one agent's connections to its peers share. */
export interface PeerContext {
  readonly self: Identity;
  readonly resolver: DnsCache;
  /** The group's failure timeout, T. */
  readonly timeoutMs: () => number;
  readonly observe: (observation: PeerObservation) => void;
  /** Logs a warning, but the same one only once a minute. */
  readonly warn: (message: string) => void;
}
