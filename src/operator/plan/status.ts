import packageJson from '../../../package.json' with { type: 'json' };
import { LAST_BACKUP_ANNOTATION } from '../../adapters/kubernetes/labels.ts';
import { newestOf } from '../../core/model/server-versions.ts';
import type { GroupEvent } from '../cluster/writes.ts';
import type { RedisGroup, RedisGroupStatus } from '../resource/status.ts';
import type { ObservedGroup } from './observed-group.ts';
import type { GroupPlan } from './plan.ts';

type Condition = NonNullable<RedisGroupStatus['conditions']>[number];

/**
 * The versions and the last backup's time are kept from the earlier status when the members that reported them are
 * gone.
 */
export function observedStatusOf({ members, primary, snapshot }: ObservedGroup): RedisGroupStatus {
  const before = snapshot.resource.status ?? {};
  const servers = members.map(({ server }) => server);
  const isUniform =
    members.length > 0 && members.every(({ inSync, isCurrent, server }) => inSync && isCurrent && server);
  const backups = [
    before.lastBackupTime,
    ...members.map(({ pod }) => pod?.metadata.annotations?.[LAST_BACKUP_ANNOTATION]),
  ];
  const lastBackupMs = Math.max(...backups.map((time) => Date.parse(time ?? '') || 0));
  return {
    primary: primary?.pod && primary.name,
    replicas: members.filter(({ pod }) => pod).length,
    readyReplicas: members.filter(({ inSync }) => inSync).length,
    version: primary?.server ?? before.version,
    dataVersion: newestOf(isUniform ? servers : [before.dataVersion, ...servers]),
    lastBackupTime: lastBackupMs > 0 ? timeOf(lastBackupMs) : undefined,
  };
}

export function statusOf(
  resource: RedisGroup,
  { readiness, statusFields, isAvailable }: GroupPlan,
  nowMs: number,
): RedisGroupStatus {
  const observedGeneration = resource.metadata.generation;
  const condition = (type: string, holds: boolean, reason: string, message: string): Condition => {
    const status = holds ? 'True' : 'False';
    const before = conditionOf(resource.status, type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : timeOf(nowMs);
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  };
  const { state, reason, message } = readiness;
  const conditions = [
    condition('Ready', state === 'ready', reason, message),
    condition('Available', isAvailable, isAvailable ? 'HasPrimary' : 'NoPrimary', ''),
    state === 'stalled' ? condition('Stalled', true, reason, message) : condition('Stalled', false, 'NotStalled', ''),
  ];
  const status = {
    ...resource.status,
    ...statusFields,
    observedGeneration,
    conditions,
    operatorVersion: packageJson.version,
  };
  // Undefined fields are dropped, so that the status compares equal to what the API server returns.
  return JSON.parse(JSON.stringify(status)) as RedisGroupStatus;
}

/** The Events that a change of status causes. */
export function eventsBetween(before: RedisGroupStatus | undefined, after: RedisGroupStatus): GroupEvent[] {
  const event: GroupEvent[] = [];
  if (after.primary && after.primary !== before?.primary) {
    event.push({ reason: 'NewPrimary', message: `${after.primary} is the primary.` });
  }
  for (const type of ['Ready', 'Stalled']) {
    const [was, now] = [conditionOf(before, type), conditionOf(after, type)];
    if (now?.status !== 'True' || (was?.status === 'True' && was.reason === now.reason)) continue;
    event.push({ reason: now.reason, message: now.message, isWarning: type === 'Stalled' });
  }
  return event;
}

/**
 * A group that a newer release manages is left alone until its spec changes. Two releases may render a spec
 * differently, and would otherwise restart its members in turn for ever.
 */
export function isManagedByNewerRelease({ metadata, status }: RedisGroup): boolean {
  const isNewer = (status?.operatorVersion ?? '').localeCompare(packageJson.version, 'en', { numeric: true }) > 0;
  return isNewer && status?.observedGeneration === metadata.generation;
}

function conditionOf(status: RedisGroupStatus | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

export function timeOf(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+/, '');
}
