/** What the other members can do without this member's Redis, as far as its status shows. */
import type { MemberOptions } from '../core/io.ts';
import type { MemberStatus, MemberSummary } from '../core/model/status.ts';

type WriteRules = Pick<MemberOptions, 'strict' | 'minReplicas'>;

/**
 * Whether another member is the primary, and its Redis is up. That member must have been heard from, since the record
 * may be an old copy from the state file.
 */
export function othersHoldData({ name, primary, members }: MemberStatus): boolean {
  const holder = members.find((member) => member.name === primary?.name && member.name !== name);
  return holder !== undefined && holder.reachable && holder.redis === 'up';
}

/** Whether another member takes writes, and does not need this member's Redis for that. */
export function othersServe(status: MemberStatus, rules: WriteRules): boolean {
  return othersHoldData(status) && !needsLocalRedis(status, rules);
}

/** Whether the other members may be unable to take writes until this one's Redis is back. */
export function needsLocalRedis({ name, members }: MemberStatus, { strict, minReplicas }: WriteRules): boolean {
  const others = members.filter((member) => member.name !== name);
  return others.length <= Math.max(minReplicas, strict ? 1 : 0) || !others.every(couldBePrimary);
}

function couldBePrimary({ reachable, redis, standing, priority, unfit, stopping }: MemberSummary): boolean {
  const holdsData = redis === 'up' && (standing === 'voter' || standing === 'primary');
  return reachable && holdsData && priority !== 0 && unfit === null && !stopping;
}
