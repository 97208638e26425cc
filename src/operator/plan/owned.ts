/** Brings the rendered objects in line with the spec. */
import { driftOf } from '../cluster/drift.ts';
import { appliedFieldsOf, nameOf, OWNED_KINDS, type LiveObject, type ObjectManifest } from '../cluster/objects.ts';
import { apply, remove, type GroupEvent, type ObjectWrite } from '../cluster/writes.ts';
import { accountOf } from '../render/rbac.ts';
import { accountNameOf } from '../resource/spec.ts';
import { stalled, waiting, type GroupDecision } from './decision.ts';
import type { ObservedGroup } from './observed-group.ts';
import { conditionOf } from './status.ts';
import { ownedBy, statefulSetWith } from './wanted.ts';

/** What follows the group's name in the names of the objects that a spec can turn off. */
const OPTIONAL_SUFFIXES = ['', '-proxy', '-metrics', '-dashboard'];

export function scaleTo(observed: ObservedGroup, replicas: number): ObjectWrite {
  return apply(statefulSetWith(observed, replicas), observed.statefulSet);
}

/** Null if the ServiceAccount exists, or is the user's to make. Kubernetes admits no pod without its account. */
export function provideAccount(observed: ObservedGroup): GroupDecision | null {
  const { group } = observed;
  if (!group.spec.serviceAccount.create || observed.find('ServiceAccount', accountNameOf(group))) return null;
  return waiting('Applying', 'Making the ServiceAccount.', apply(ownedBy(observed, accountOf(group)), undefined));
}

export function nameTakenBy({ kind, metadata }: LiveObject): GroupDecision {
  const remedy = 'Delete it, or give the group another name.';
  return stalled('NameTaken', `Something else made the ${kind} ${metadata.name}. ${remedy}`);
}

/** Null unless an object that is not the group's to write has the name of one of these. */
export function nameConflictOf(observed: ObservedGroup, wanted: readonly ObjectManifest[]): GroupDecision | null {
  const present = observed.findEach(wanted.map(nameOf));
  const foreign = present.find((live) => !observed.isOurs(live));
  if (foreign) return nameTakenBy(foreign);
  const old = present.find(({ metadata }) => metadata.deletionTimestamp);
  return old ? waiting('Applying', `Waiting for the old ${old.kind} ${old.metadata.name} to go.`) : null;
}

/** None if every object matches the spec. */
export function applyObjects(observed: ObservedGroup, wanted: readonly ObjectManifest[]): ObjectWrite[] {
  const writes: ObjectWrite[] = [];
  const unwanted = new Set(OWNED_KINDS.flatMap((kind) => observed.all(kind)));
  for (const manifest of wanted) {
    const live = observed.find(manifest.kind, manifest.metadata.name);
    if (live) unwanted.delete(live);
    const state = driftOf(manifest, live);
    if (state === 'current') continue;
    // A pod of the new template counts as up to date, so it must not start with the old files.
    const needs = manifest.kind === 'StatefulSet' ? writes.filter((write) => shapesPods(write, observed)) : [];
    writes.push({ ...apply(manifest, live, eventOf(observed, manifest, state)), needs });
  }
  const surplus = [...unwanted].filter((live) => isTurnedOff(observed, live));
  return [...writes, ...surplus.map((live) => remove(live))];
}

/** Whether a write decides what a member that restarts will run, or whether it can come back at all. */
export function shapesPods({ verb, kind, name }: ObjectWrite, observed: ObservedGroup): boolean {
  if (verb === 'delete') return false;
  if (kind === 'ServiceAccount' || kind === 'RoleBinding') return true;
  if (name !== observed.group.name) return false;
  return kind === 'Role' || kind === 'Secret'
    ? !observed.find(kind, name)
    : kind === 'ConfigMap' || kind === 'StatefulSet';
}

/** Of an object that the spec does not have. Any other with the group's labels is a user's copy, and is left alone. */
function isTurnedOff(observed: ObservedGroup, live: LiveObject): boolean {
  const { group } = observed;
  const { name, deletionTimestamp } = live.metadata;
  if (deletionTimestamp || !observed.isOurs(live) || !appliedFieldsOf(live)) return false;
  if (live.kind === 'ServiceAccount') return name !== accountNameOf(group) && !group.accountsInUse?.includes(name);
  return OPTIONAL_SUFFIXES.some((suffix) => name === group.name + suffix);
}

function eventOf(
  { snapshot, statefulSet, group }: ObservedGroup,
  { kind, metadata }: ObjectManifest,
  state: string,
): GroupEvent | undefined {
  const { status, metadata: own } = snapshot.resource;
  const wasStalled = conditionOf(status, 'Stalled')?.status === 'True';
  const wasWhole = status?.observedGeneration === own.generation && status?.readyReplicas && !wasStalled;
  if (state === 'drifted' || (state === 'missing' && wasWhole)) {
    return { reason: 'Repaired', message: `Put the ${kind} ${metadata.name} back as the spec has it.` };
  }
  if (kind !== 'StatefulSet') return undefined;
  const { replicas } = group.spec;
  if (!statefulSet) return { reason: 'Creating', message: `Creating ${replicas} members.` };
  return replicas > statefulSet.spec.replicas
    ? { reason: 'ScalingUp', message: `Scaling up to ${replicas}.` }
    : undefined;
}
