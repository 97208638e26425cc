/** Limits the file descriptors that clients may use, so that a flood of connections leaves the agent enough of its own. */
import { existsSync, readFileSync } from 'node:fs';

/** Descriptors kept back for Node, Redis, the store, the peers and their handshakes, hooks and files. */
const RESERVED = 192;
const SHARES = { sentinel: 0.5, http: 0.15, forwarding: 0.3, proxies: 0.05 } as const;
const LIMITS_FILE = '/proc/self/limits';

/** The soft limit on open files, which Node raises to the hard limit as it starts. */
function openFilesLimit(): number {
  const limits = existsSync(LIMITS_FILE) ? readFileSync(LIMITS_FILE, 'utf8') : '';
  return Number(/^Max open files\s+(\d+)/m.exec(limits)?.[1] ?? Infinity);
}

/** How many descriptors there are for clients. */
export function spareDescriptors(): number {
  return openFilesLimit() - RESERVED;
}

/** Gives `wanted`, capped at this use's share of the limit on open files. */
export function descriptorsFor(use: keyof typeof SHARES, wanted: number): number {
  return Math.min(wanted, Math.max(16, Math.floor(spareDescriptors() * SHARES[use])));
}
