/** The writes for a spec that nothing blocks. Few depend on each other, so one that is refused holds up little. */
import type { ObjectKind } from '../cluster/objects.ts';
import { waiting, type GroupDecision } from './decision.ts';
import { missingKind, mixedVersions, unpublishedPrimary } from './faults.ts';
import { nextSetting } from './live-settings.ts';
import type { ObservedGroup } from './observed-group.ts';
import { agentTooOld } from './old-agents.ts';
import { applyObjects, nameConflictOf, scaleTo, shapesPods } from './owned.ts';
import { waitForProxy } from './proxy.ts';
import { nextRolloutStep } from './rollout.ts';
import { keepSecrets, type ConnectionSecretState } from './secrets.ts';
import { growVolumes } from './volumes.ts';
import { wantedObjectsOf } from './wanted.ts';

export interface SpecDecision extends GroupDecision {
  readonly missingKinds: readonly ObjectKind[];
  readonly connection?: ConnectionSecretState | undefined;
}

const APPLYING = waiting('Applying', 'Applying the spec.');

export function applySpec(observed: ObservedGroup): SpecDecision {
  const { manifests, missingKinds } = wantedObjectsOf(observed);
  const conflict = nameConflictOf(observed, manifests);
  if (conflict) return { ...conflict, missingKinds };

  const secrets = keepSecrets(observed);
  const objectWrites = applyObjects(observed, manifests);
  const isPodOutdated = [...secrets.writes, ...objectWrites].some((write) => shapesPods(write, observed));
  const members = manageMembers(observed, isPodOutdated);
  const progress = objectWrites.length > 0 ? APPLYING : members;
  const { readiness } =
    unpublishedPrimary(observed) ??
    (isPodOutdated ? null : (mixedVersions(observed) ?? agentTooOld(observed))) ??
    (progress.readiness.state === 'stalled' ? null : missingKind(observed, missingKinds)) ??
    progress;
  const writes = [...secrets.writes, ...objectWrites, ...members.writes, ...growVolumes(observed)];
  return { readiness, writes, missingKinds, connection: secrets.connection };
}

/** No member restarts or leaves while the template, the files or the account of its pod are yet to be written. */
function manageMembers(observed: ObservedGroup, isPodOutdated: boolean): GroupDecision {
  const { record, group, primary } = observed;
  if (record?.paused) return waiting('Paused', 'Someone ran `redis-autopilot pause`. The operator waits for `resume`.');
  const rollout = isPodOutdated ? APPLYING : nextRolloutStep(observed, (replicas) => scaleTo(observed, replicas));
  if (rollout && rollout.writes.length > 0) return rollout;
  // A setting does not wait for a rollout, since a member may need that setting in order to start.
  const setting = nextSetting(observed);
  if (rollout) return { readiness: rollout.readiness, writes: setting?.writes ?? [] };
  const unfinished = setting ?? waitForProxy(observed);
  if (unfinished) return unfinished;

  const { replicas } = group.spec;
  const [reason, message] =
    replicas === 0
      ? ['ScaledToZero', 'The group has no members.']
      : [
          record?.standby ? 'Standby' : 'Ready',
          `${primary?.name} is the primary, and ${replicas} of ${replicas} members are in sync.`,
        ];
  return { readiness: { state: 'ready', reason, message }, writes: [] };
}
