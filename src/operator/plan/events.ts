/** The Events that a change of status causes. Only one copy of the operator wins that write, so each is made once. */
import { eventOfRoleChange } from '../../adapters/kubernetes/role-change-event.ts';
import type { RoleChange } from '../../core/model/record.ts';
import type { GroupEvent } from '../cluster/writes.ts';
import type { RedisGroupStatus } from '../resource/status.ts';
import { describeOomKill } from './members.ts';
import { conditionOf } from './status.ts';

export function eventsOf(
  before: RedisGroupStatus = {},
  after: RedisGroupStatus = {},
  history: readonly RoleChange[] = [],
): GroupEvent[] {
  return [...oomKillsOf(before, after), ...electionsOf(before, after, history), ...conditionChangesOf(before, after)];
}

function oomKillsOf(before: RedisGroupStatus, after: RedisGroupStatus): GroupEvent[] {
  return (after.members ?? []).flatMap(({ name, lastOomKill }) => {
    const known = before.members?.find((member) => member.name === name)?.lastOomKill;
    if (!lastOomKill || lastOomKill.time === known?.time) return [];
    return { reason: 'OOMKilled', message: `${name} ${describeOomKill(lastOomKill)}`, isWarning: true };
  });
}

/** The history also has the elections that were held while no operator ran. Those before it knew the group are left out. */
function electionsOf(before: RedisGroupStatus, after: RedisGroupStatus, history: readonly RoleChange[]): GroupEvent[] {
  const events: GroupEvent[] = history
    .filter(({ epoch }) => epoch > (before.epoch ?? Infinity))
    .map(eventOfRoleChange)
    .filter(({ reason }) => reason !== 'Founded' && reason !== 'Switchover');
  const isNew = after.primary && after.primary !== before.primary;
  return isNew ? [...events, { reason: 'NewPrimary', message: `${after.primary} is the primary.` }] : events;
}

function conditionChangesOf(before: RedisGroupStatus, after: RedisGroupStatus): GroupEvent[] {
  return ['Ready', 'Stalled'].flatMap((type) => {
    const [was, now] = [conditionOf(before, type), conditionOf(after, type)];
    if (now?.status !== 'True' || (was?.status === 'True' && was.reason === now.reason)) return [];
    return { reason: now.reason, message: now.message, isWarning: type === 'Stalled' };
  });
}
