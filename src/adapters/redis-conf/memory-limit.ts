/** The memory limit of Redis's container, and the `maxmemory` that follows from it. */
import { totalmem } from 'node:os';
import { UserError } from '../../base/errors.ts';
import type { Settings } from '../../config/schema.ts';

/** The limit of this process's control group, which a child shares. Node gives 0 or a huge number for none. */
export function ownMemoryLimit(): number | undefined {
  const bytes = process.constrainedMemory();
  return bytes > 0 && bytes < totalmem() ? bytes : undefined;
}

/** Undefined unless the settings ask for a share of a known limit. */
export function maxmemoryFromLimit({ maxmemoryPercent, memoryLimitBytes }: Settings): number | undefined {
  return maxmemoryPercent && memoryLimitBytes ? Math.floor((memoryLimitBytes * maxmemoryPercent) / 100) : undefined;
}

export function checkMemoryLimit({ maxmemoryPercent, memoryLimitBytes, sources }: Settings): void {
  if (maxmemoryPercent === 0 || memoryLimitBytes !== undefined) return;
  throw new UserError(
    `${sources.maxmemoryPercent?.where} asks for ${maxmemoryPercent}% of Redis's memory limit, but no limit is known.`,
    "Set AUTOPILOT_MEMORY_LIMIT, such as 2Gi. In entrypoint mode, a limit on the agent's container or service does too.",
  );
}
