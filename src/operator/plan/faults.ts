/** Faults that need a person, but hold up no write: an edit of the spec may be the cure. */
import { UNPUBLISHED_ANNOTATION } from '../../adapters/kubernetes/labels.ts';
import { canRead, newestOf } from '../../core/model/server-versions.ts';
import { KINDS, type ObjectKind } from '../cluster/objects.ts';
import { stalled, type GroupDecision } from './decision.ts';
import type { ObservedGroup } from './observed-group.ts';

export function unpublishedPrimary({ primary }: ObservedGroup): GroupDecision | null {
  const why = primary?.pod?.metadata.annotations?.[UNPUBLISHED_ANNOTATION];
  return why ? stalled('PrimaryUnpublished', `Clients cannot reach the primary, ${primary?.name}. ${why}`) : null;
}

/** Pods of one template run different servers if nodes pulled its tag at different times. Patches do not matter. */
export function mixedVersions({ members, group }: ObservedGroup): GroupDecision | null {
  if (!members.every(({ isCurrent }) => isCurrent)) return null;
  const known = members.filter(({ server }) => server);
  const newest = newestOf(known.map(({ server }) => server));
  if (!newest || known.every(({ server = newest }) => canRead(server, newest))) return null;
  const versions = known.map(({ name, server }) => `${name} runs ${server}`).join(', ');
  const field = group.spec.mode === 'sidecar' ? 'redis.image' : 'image';
  const remedy = `Set ${field} to a tag that stands for one version, ${newest} or later.`;
  return stalled('MixedVersions', `${versions}. An older one may not read the data of a newer one. ${remedy}`);
}

/** `kinds` are those that the spec asks for, and that the operator cannot handle. `rest` tells of the others. */
export function missingKind(
  { snapshot }: ObservedGroup,
  kinds: readonly ObjectKind[],
  rest = 'The rest of the spec is applied.',
): GroupDecision | null {
  const [first] = kinds;
  if (!first) return null;
  const obstacle = snapshot.obstacles[first];
  const alike = kinds.filter((kind) => snapshot.obstacles[kind] === obstacle);
  const names = alike.map((kind) => KINDS[kind].plural).join(' and ');
  if (obstacle === 'no-right') {
    const remedy = 'Apply `redis-autopilot operator manifests` of this release.';
    return stalled('MissingRight', `The operator has no right to ${names}. ${remedy} ${rest}`);
  }
  const remedy = "Install the Prometheus Operator's CRDs, or turn those off in the spec.";
  return stalled('MissingDefinition', `The cluster does not define ${names}. ${remedy} ${rest}`);
}
