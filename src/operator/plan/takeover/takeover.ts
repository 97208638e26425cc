/**
 * Takes a Helm release over in place. Nothing is deleted or made anew: the objects are taken out of Helm's record of the
 * release, and then get the operator's labels. The StatefulSet comes last, so a takeover that is cut short starts again.
 * From then on the group is like any other whose spec has changed.
 */
import {
  RELEASE_NAME_ANNOTATION,
  removeFromRevision,
  secretNameOf,
  type ReleaseRevision,
} from '../../cluster/helm-release.ts';
import { nameOf, type LiveObject, type LiveStatefulSet, type ObjectName } from '../../cluster/objects.ts';
import type { ObjectWrite } from '../../cluster/writes.ts';
import { CONNECTION_SUFFIX } from '../../render/connection.ts';
import { passwordSourceOf } from '../../resource/spec.ts';
import { stalled, waiting, type GroupDecision } from '../decision.ts';
import { checkImage } from '../image-check.ts';
import type { ObservedGroup } from '../observed-group.ts';
import { nameTakenBy } from '../owned.ts';
import { specErrorOf } from '../spec-check.ts';
import { wantedObjectsOf } from '../wanted.ts';
import { adopt } from './adopt.ts';
import { contradictionsOf, vitalObjectsOf } from './contradictions.ts';
import { isOfChart, releaseOf, requestedReleaseOf, TAKE_OVER_ANNOTATION } from './request.ts';

/** What must be read for a takeover, beside the Secrets. No cache has a release's objects. */
export function takeoverReadsOf(observed: ObservedGroup): ObjectName[] {
  return [...wantedObjectsOf(observed).manifests.map(nameOf), ...vitalObjectsOf(observed.group)];
}

/** `statefulSet` has the group's name, and is not the operator's. */
export function takeOver(
  observed: ObservedGroup,
  statefulSet: LiveStatefulSet,
  dataVersion: string | undefined,
): GroupDecision {
  const { group, snapshot } = observed;
  const release = isOfChart(statefulSet, group) ? releaseOf(statefulSet) : undefined;
  if (!release) return nameTakenBy(statefulSet);
  const request = requestedReleaseOf(snapshot.resource);
  if (request?.release !== release) {
    const command = `kubectl annotate --overwrite redisgroup ${group.name} ${TAKE_OVER_ANNOTATION}=${release}`;
    const remedy = `Give the group another name, or take the release over with \`${command}\`.`;
    return stalled('NameTaken', `The StatefulSet ${group.name} belongs to the Helm release ${release}. ${remedy}`);
  }

  const isReleased = ({ kind, name }: ObjectName): boolean => {
    const live = observed.find(kind, name);
    return live !== undefined && releaseOf(live) === release;
  };
  const wanted = wantedObjectsOf(observed).manifests.flatMap(
    ({ kind, metadata }) => observed.find(kind, metadata.name) ?? [],
  );
  const foreign = wanted.find((live) => !observed.isOurs(live) && releaseOf(live) !== release);
  if (foreign) return nameTakenBy(foreign);
  const contradictions = contradictionsOf(observed, statefulSet, isReleased).join(' ');
  const obstacle =
    (group.spec.paused ? 'spec.paused is true.' : undefined) ??
    (contradictions ? `The spec must agree with the release ${release}. ${contradictions}` : undefined) ??
    specErrorOf(observed) ??
    revisionErrorOf(observed, statefulSet, request);
  if (obstacle) return refused(obstacle);

  const objects = [...secretsOf(observed), ...wanted].filter(
    (live) => live !== statefulSet && releaseOf(live) === release,
  );
  return checkImage(observed, dataVersion) ?? handOver(observed, release, [...objects, statefulSet]);
}

/** Null unless a new RedisGroup asks for a takeover, and would start an empty group instead. */
export function nothingToTakeOver({ snapshot, statefulSet, group }: ObservedGroup): GroupDecision | null {
  const { metadata, status } = snapshot.resource;
  const isAsked = metadata.annotations?.[TAKE_OVER_ANNOTATION] !== undefined;
  if (!isAsked || !snapshot.isFresh || statefulSet || status?.redisImage) return null;
  const remedy = `Name the RedisGroup as the release's StatefulSet, or remove ${TAKE_OVER_ANNOTATION} to start a new group.`;
  return refused(`There is no StatefulSet ${group.name} to take over. ${remedy}`);
}

function refused(why: string): GroupDecision {
  return stalled('TakeoverRefused', `${why} Nothing has been changed.`);
}

/** The Secrets that the operator would otherwise make. */
function secretsOf(observed: ObservedGroup): LiveObject[] {
  const { group } = observed;
  const names = [
    ...(passwordSourceOf(group)?.isGenerated ? [group.name] : []),
    ...(group.spec.connectionSecret.enabled ? [group.name + CONNECTION_SUFFIX] : []),
  ];
  return names.flatMap((name) => observed.find('Secret', name) ?? []);
}

function revisionErrorOf(
  { snapshot }: ObservedGroup,
  { metadata }: LiveStatefulSet,
  request: ReleaseRevision,
): string | undefined {
  if (!metadata.annotations?.[RELEASE_NAME_ANNOTATION]) return undefined;
  const latest = snapshot.revisions?.at(-1);
  if (!latest) {
    const remedy = `Set ${TAKE_OVER_ANNOTATION} to ${request.release}.vREVISION, with the revision that \`helm list\` shows.`;
    return `There is no Secret ${secretNameOf(request)}, from which Helm would learn of the takeover. ${remedy}`;
  }
  const status = latest.metadata.labels?.status ?? '';
  return /^(pending|uninstalling)/.test(status) ? `Helm is at work on the release, which is ${status}.` : undefined;
}

/** Each write needs all those before it. */
function handOver({ snapshot, group }: ObservedGroup, release: string, objects: readonly LiveObject[]): GroupDecision {
  const steps: ObjectWrite[] = [];
  for (const revision of snapshot.revisions ?? []) {
    const removal = removeFromRevision(revision, objects.map(nameOf));
    if (!removal) return refused(`The Secret ${revision.metadata.name} is not as Helm writes it.`);
    steps.push(...removal);
  }
  steps.push(...objects.map((live) => adopt(live, group.name)));

  const message = `Took the group over from the Helm release ${release}.`;
  const writes: ObjectWrite[] = [];
  for (const step of steps) {
    const event = step === steps.at(-1) ? { reason: 'TookOver', message } : undefined;
    writes.push({ ...step, event, needs: writes.slice(-1) });
  }
  return waiting('TakingOver', message, ...writes);
}
