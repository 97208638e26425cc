import type { RoleChange } from '../../core/model/record.ts';
import { isPlanned, isUnwantedLoss } from '../../core/model/role-change.ts';

export interface RoleChangeEvent {
  readonly reason: 'Founded' | 'Switchover' | 'Restored' | 'Failover' | 'LossyFailover';
  readonly message: string;
  readonly isWarning: boolean;
}

/** The Event for a change of primary, in the same words on the Lease and on a RedisGroup. */
export function eventOfRoleChange(change: RoleChange): RoleChangeEvent {
  const { to, from, epoch, cause } = change;
  const what = from === null || from === to ? `${to} is primary` : `${to} took over from ${from}`;
  const message = `${what} in epoch ${epoch}: ${change.reason}.`;
  if (isUnwantedLoss(change)) {
    return { reason: 'LossyFailover', message: `${message} Confirmed writes may have been lost.`, isWarning: true };
  }
  if (cause === 'founding') return { reason: 'Founded', message, isWarning: false };
  if (cause === 'restore') return { reason: 'Restored', message, isWarning: false };
  if (isPlanned(change)) return { reason: 'Switchover', message, isWarning: false };
  const wasAskedFor = cause === 'forced' || cause === 'fork';
  return { reason: 'Failover', message, isWarning: !wasAskedFor };
}
