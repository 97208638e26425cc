/** How a person asks for a takeover, and which objects are the release's. */
import { isDeepStrictEqual } from 'node:util';
import { RELEASE_NAME_ANNOTATION, type ReleaseRevision } from '../../cluster/helm-release.ts';
import { INSTANCE_LABEL, MANAGED_BY_LABEL, type LiveObject, type LiveStatefulSet } from '../../cluster/objects.ts';
import { selectorOf } from '../../render/metadata.ts';
import type { DesiredGroup } from '../../resource/spec.ts';

/** Holds `RELEASE`, or `RELEASE.vREVISION` if Helm no longer keeps the first revision. */
export const TAKE_OVER_ANNOTATION = 'redis-autopilot/take-over';

export function requestedReleaseOf({ metadata }: LiveObject): ReleaseRevision | undefined {
  const text = metadata.annotations?.[TAKE_OVER_ANNOTATION]?.trim() ?? '';
  const [, release, revision = '1'] = /^([a-z0-9][a-z0-9.-]{0,62}?)(?:\.v(\d{1,9}))?$/.exec(text) ?? [];
  return release ? { release, revision: Number(revision) } : undefined;
}

/** An object that was applied from `helm template`, as by Argo CD, has the labels of a release but no annotation. */
export function releaseOf({ metadata: { labels, annotations } }: LiveObject): string | undefined {
  if (labels?.[MANAGED_BY_LABEL] !== 'Helm') return undefined;
  return annotations?.[RELEASE_NAME_ANNOTATION] ?? labels[INSTANCE_LABEL];
}

/** Whether a StatefulSet is one of this project's chart. Neither of these fields can be changed. */
export function isOfChart({ spec }: LiveStatefulSet, group: DesiredGroup): boolean {
  return (
    spec.serviceName === `${group.name}-members` && isDeepStrictEqual(spec.selector.matchLabels, selectorOf(group))
  );
}

/** Whether an object is in the same release as the chart's StatefulSet, but comes from another chart. */
export function isOfParent(live: LiveObject, statefulSet: LiveStatefulSet): boolean {
  const chartOf = ({ metadata }: LiveObject): string | undefined => metadata.labels?.['app.kubernetes.io/name'];
  return releaseOf(live) === releaseOf(statefulSet) && chartOf(live) !== chartOf(statefulSet);
}
