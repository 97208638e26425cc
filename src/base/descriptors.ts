/** Shares the process's file descriptors out, so that no flood of clients takes those that the agent needs itself. */
import { existsSync, readFileSync } from 'node:fs';

/** For Node, Redis, the store, the peers and their handshakes, hooks and files. */
const RESERVED = 192;
const SHARES = { sentinel: 0.5, http: 0.15, forwarding: 0.35 } as const;
const LIMITS_FILE = '/proc/self/limits';

/** Node raises its soft limit to the hard one as it starts. */
function openFilesLimit(): number {
  const limits = existsSync(LIMITS_FILE) ? readFileSync(LIMITS_FILE, 'utf8') : '';
  return Number(/^Max open files\s+(\d+)/m.exec(limits)?.[1] ?? Infinity);
}

/** How many of the descriptors that it wants one use may have. */
export function descriptorsFor(use: keyof typeof SHARES, wanted: number): number {
  return Math.min(wanted, Math.max(16, Math.floor((openFilesLimit() - RESERVED) * SHARES[use])));
}
