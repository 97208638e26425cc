/** A group keeps its agent's image when the operator is upgraded, so a spec can ask for more than its agents know. */
import { AGENT_ANNOTATION } from '../../adapters/kubernetes/labels.ts';
import { present } from '../render/pod-parts.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { stalled, type GroupDecision } from './decision.ts';
import type { ObservedMember } from './members.ts';
import type { ObservedGroup } from './observed-group.ts';

function hasNewAgent({ pod }: ObservedMember): boolean {
  return pod?.metadata.annotations?.[AGENT_ANNOTATION] !== undefined;
}

/** A member that has yet to annotate its pod counts as neither old nor new. */
function hasOldAgent(member: ObservedMember): boolean {
  return member.server !== undefined && !hasNewAgent(member);
}

/** Routing by label waits for new agents. An old one would leave its EndpointSlice, and clients on a former primary. */
export function withKnownRouting({ group, members }: ObservedGroup): DesiredGroup {
  if (!group.isSliceInUse || (members.some(hasNewAgent) && !members.some(hasOldAgent))) return group;
  return { ...group, spec: { ...group.spec, service: { ...group.spec.service, routing: 'endpointSlice' } } };
}

/** Null if the agents know all that the spec asks of them, or if a rollout may yet replace those that do not. */
export function agentTooOld({ group: { spec }, members, statefulSet }: ObservedGroup): GroupDecision | null {
  if (statefulSet?.status.observedGeneration !== statefulSet?.metadata.generation) return null;
  const fields = present(
    spec.service.routing === 'label' && 'service.routing: label',
    Object.keys(spec.auth?.users ?? {}).length > 0 && 'auth.users',
    spec.metrics?.enabled && 'metrics.enabled',
    spec.redis.maxmemoryPercent !== undefined && 'redis.maxmemoryPercent',
  );
  if (fields.length === 0 || !members.some((member) => member.isCurrent && hasOldAgent(member))) return null;
  const remedy = "Set image to an agent of the operator's release.";
  return stalled('AgentTooOld', `The agent in ${spec.image} does not know ${fields.join(', ')}. ${remedy}`);
}
