/**
 * An agent of the first release gave a standby's primary `replica-priority 0`, and never took that back. In a Redis that
 * outlives that agent, the 0 would pass for the user's.
 */
import type { RedisPlan } from '../../adapters/redis-conf/plan.ts';
import { valueOf } from '../../adapters/redis-conf/user-conf.ts';
import { configSet } from '../../adapters/redis/client.ts';
import { hasSucceeded, type RedisConnection } from '../../adapters/redis/connection.ts';
import { UNLISTED_PORT } from '../../adapters/redis/standby-source.ts';
import { configGetCommands, configIn } from '../../adapters/redis/view.ts';
import type { Logger } from '../../base/log.ts';
import { DEFAULT_PRIORITY } from '../../core/model/priority.ts';
import type { SavedState } from '../../core/model/saved-state.ts';

/** Whether the first release last ran beside this Redis process, in a member that has been a standby's primary. */
function mayHaveLeftOver({ name, record, data }: SavedState, runId: string): boolean {
  // Every later release saves `skippedWrites`.
  if (!record || data?.runId !== runId || data.skippedWrites !== undefined) return false;
  const promotion = record.history.findLast(({ cause }) => cause === 'promote');
  const lastStandbyEpoch = record.standby ? record.epoch : (promotion?.epoch ?? 0);
  return record.history.some(({ to, epoch }) => to === name && epoch <= lastStandbyEpoch);
}

/** Gives such a Redis its configured value back. The unlisted port marks it too, but only until it becomes a replica. */
export function undoStandbyPriority(
  connection: RedisConnection,
  { plan, saved, log }: { readonly plan: RedisPlan; readonly saved: SavedState | null; readonly log: Logger },
): void {
  const configured = valueOf(plan.directives, 'replica-priority') ?? String(DEFAULT_PRIORITY);
  if (configured === '0') return;
  const warning =
    `Set replica-priority to ${configured}, since an earlier release gave a standby's primary the 0 that Redis had. ` +
    'If this member must never be primary, run CONFIG SET replica-priority 0.';
  connection.send(
    ({ version }) => configGetCommands(version, ['replica-priority', 'replica-announce-port']),
    (result) => {
      if (result.kind !== 'answered') return;
      const config = configIn(result.replies);
      const isUnlisted = Number(config('replica-announce-port')) === UNLISTED_PORT;
      const isLeftOver = isUnlisted || (saved !== null && mayHaveLeftOver(saved, result.runId));
      if (config('replica-priority') !== '0' || !isLeftOver) return;
      connection.send(
        () => [configSet('replica-priority', configured)],
        (outcome) => hasSucceeded(outcome) && log.warn(warning),
      );
    },
  );
}
