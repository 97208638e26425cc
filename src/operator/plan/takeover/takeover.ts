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
import { nameOf, type LiveStatefulSet, type ObjectManifest, type ObjectName } from '../../cluster/objects.ts';
import type { ObjectWrite } from '../../cluster/writes.ts';
import { CONNECTION_SUFFIX } from '../../render/connection.ts';
import { accountNameOf, passwordSourceOf, type DesiredGroup } from '../../resource/spec.ts';
import { stalled, UNCHANGED, waiting, type GroupDecision } from '../decision.ts';
import { missingKind } from '../faults.ts';
import { checkImage } from '../image-check.ts';
import type { ObservedGroup } from '../observed-group.ts';
import { nameTakenBy } from '../owned.ts';
import { specErrorOf } from '../spec-check.ts';
import { wantedObjectsOf } from '../wanted.ts';
import { adopt } from './adopt.ts';
import { contradictionsOf, vitalObjectsOf } from './contradictions.ts';
import { isOfChart, isOfParent, releaseOf, requestedReleaseOf, TAKE_OVER_ANNOTATION } from './request.ts';

/** What must be read for a takeover, beside the Secrets. No cache has a release's objects. */
export function takeoverReadsOf({ group }: ObservedGroup, wanted: readonly ObjectManifest[]): ObjectName[] {
  const account = { kind: 'ServiceAccount', name: accountNameOf(group) } as const;
  return [...wanted.map(nameOf), ...vitalObjectsOf(group), account];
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

  const { manifests, missingKinds } = wantedObjectsOf(observed);
  const wanted = manifests.map(nameOf);
  const foreign = observed.findEach(wanted).find((live) => !observed.isOurs(live) && releaseOf(live) !== release);
  if (foreign) return nameTakenBy(foreign);
  if (group.spec.paused) return refused('spec.paused is true.');
  const contradictions = contradictionsOf(observed, statefulSet, release).join(' ');
  if (contradictions) return refused(`The spec must agree with the release ${release}. ${contradictions}`);
  const error = specErrorOf(observed) ?? revisionErrorOf(observed, statefulSet, request);
  if (error) return refused(error);
  const parents = observed.findEach(wanted).find((live) => isOfParent(live, statefulSet));
  if (parents) {
    const remedy = 'Rename it there, or turn it off in the spec.';
    return refused(`The ${parents.kind} ${parents.metadata.name} is a parent chart's. ${remedy}`);
  }
  // A parent chart's Secret stays its own, and is in nobody's way.
  const secrets = madeSecretsOf(group).filter(
    (secret) => !observed.findEach([secret]).some((live) => isOfParent(live, statefulSet)),
  );
  return (
    missingKind(observed, missingKinds, UNCHANGED) ??
    checkImage(observed, dataVersion) ??
    handOver(observed, release, [...secrets, ...wanted])
  );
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
  return stalled('TakeoverRefused', `${why} ${UNCHANGED}`);
}

/** The Secrets that the operator would otherwise make. */
function madeSecretsOf(group: DesiredGroup): ObjectName[] {
  const names = [
    ...(passwordSourceOf(group)?.isGenerated ? [group.name] : []),
    ...(group.spec.connectionSecret.enabled ? [group.name + CONNECTION_SUFFIX] : []),
  ];
  return names.map((name) => ({ kind: 'Secret', name }));
}

function revisionErrorOf(
  { snapshot }: ObservedGroup,
  { metadata }: LiveStatefulSet,
  request: ReleaseRevision,
): string | undefined {
  if (!metadata.annotations?.[RELEASE_NAME_ANNOTATION]) return undefined;
  const status = snapshot.revisions?.at(-1)?.metadata.labels?.status;
  // A superseded revision is not the latest.
  if (!status || status === 'superseded') {
    const remedy = `Set ${TAKE_OVER_ANNOTATION} to ${request.release}.vREVISION, with the revision that \`helm list\` shows.`;
    return `The release's latest revision, from which Helm would learn of the takeover, is not in or near the Secret ${secretNameOf(request)}. ${remedy}`;
  }
  return /^(pending|uninstalling)/.test(status) ? `Helm is at work on the release, which is ${status}.` : undefined;
}

/** Each write needs all those before it. Helm must also forget an object that is missing, since it will be made again. */
function handOver(observed: ObservedGroup, release: string, objects: readonly ObjectName[]): GroupDecision {
  const steps: ObjectWrite[] = [];
  for (const revision of observed.snapshot.revisions ?? []) {
    const removal = removeFromRevision(revision, objects);
    if (!removal) return refused(`The Secret ${revision.metadata.name} is not as Helm writes it.`);
    steps.push(...removal);
  }
  const released = observed.findEach(objects).filter((live) => releaseOf(live) === release);
  released.sort((a, b) => Number(a.kind === 'StatefulSet') - Number(b.kind === 'StatefulSet'));
  steps.push(...released.map((live) => adopt(live, observed.group.name)));

  const message = `Took the group over from the Helm release ${release}.`;
  const writes: ObjectWrite[] = [];
  for (const step of steps) {
    const event = step === steps.at(-1) ? { reason: 'TookOver', message } : undefined;
    writes.push({ ...step, event, needs: writes.slice(-1) });
  }
  return waiting('TakingOver', message, ...writes);
}
