import type { MemberOptions } from '../core/io.ts';
import type { MemberStatus, MemberSummary } from '../core/model/status.ts';

/** Whether another member is primary with its Redis up. A record from the state file proves nothing, so it must be reachable. */
export function othersHoldData({ name, primary, members }: MemberStatus): boolean {
  const holder = members.find((member) => member.name === primary?.name && member.name !== name);
  return holder !== undefined && holder.reachable && holder.redis === 'up';
}

/** Whether the other members may be unable to take writes until this one's Redis is back. */
export function needsOwnRedis(
  { name, members }: MemberStatus,
  { strict, minReplicas }: Pick<MemberOptions, 'strict' | 'minReplicas'>,
): boolean {
  const others = members.filter((member) => member.name !== name);
  return others.length <= Math.max(minReplicas, strict ? 1 : 0) || !others.every(couldBePrimary);
}

function couldBePrimary({ reachable, redis, standing, priority, unfit, stopping }: MemberSummary): boolean {
  const holdsData = redis === 'up' && (standing === 'voter' || standing === 'primary');
  return reachable && holdsData && priority !== 0 && unfit === null && !stopping;
}
