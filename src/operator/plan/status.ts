import packageJson from '../../../package.json' with { type: 'json' };
import {
  LAG_ANNOTATION,
  LAST_BACKUP_ANNOTATION,
  PASSWORD_CHANGE_ANNOTATION,
} from '../../adapters/kubernetes/labels.ts';
import { entryOf } from '../../core/model/record.ts';
import { newestOf } from '../../core/model/server-versions.ts';
import type { RedisGroup, RedisGroupCondition, RedisGroupMember, RedisGroupStatus } from '../resource/status.ts';
import type { ObservedMember } from './members.ts';
import type { ObservedGroup } from './observed-group.ts';
import type { GroupPlan } from './plan.ts';

/**
 * The versions and the last backup's time are kept from the earlier status when the members that reported them are
 * gone.
 */
export function observedStatusOf(observed: ObservedGroup): RedisGroupStatus {
  const { members, primary, record, snapshot } = observed;
  const before = snapshot.resource.status ?? {};
  const servers = members.map(({ server }) => server);
  const isUniform =
    members.length > 0 && members.every(({ inSync, isCurrent, server }) => inSync && isCurrent && server);
  return {
    primary: primary?.pod && primary.name,
    epoch: record?.history.at(-1)?.epoch,
    members: members.map((member) => memberStatusOf(observed, member)),
    replicas: members.filter(({ pod }) => pod).length,
    readyReplicas: members.filter(({ inSync }) => inSync).length,
    version: primary?.server ?? before.version,
    dataVersion: newestOf(isUniform ? servers : [before.dataVersion, ...servers]),
    lastBackupTime: latestTimeOf(members, LAST_BACKUP_ANNOTATION, before.lastBackupTime),
    // A change of the status has the Secrets read again, so the one for applications follows the password.
    passwordChangeTime: latestTimeOf(members, PASSWORD_CHANGE_ANNOTATION, before.passwordChangeTime),
  };
}

function memberStatusOf({ primary, record }: ObservedGroup, member: ObservedMember): RedisGroupMember {
  const { name, pod, inSync, server, oomKill } = member;
  const isReplica = record?.state === 'serving' && entryOf(record, name) !== undefined;
  const role = !pod ? 'parked' : member === primary ? 'primary' : isReplica ? 'replica' : 'parked';
  // An agent that has died leaves its last figure on the pod.
  const lag = role === 'replica' && inSync ? (pod?.metadata.annotations?.[LAG_ANNOTATION] ?? '') : '';
  const lagSeconds = /^\d{1,9}$/.test(lag) ? Number(lag) : undefined;
  return { name, role, ready: inSync, lagSeconds, version: server, lastOomKill: oomKill };
}

function latestTimeOf(members: readonly ObservedMember[], annotation: string, known?: string): string | undefined {
  const times = [known, ...members.map(({ pod }) => pod?.metadata.annotations?.[annotation])];
  const latestMs = Math.max(...times.map((time) => Date.parse(time ?? '') || 0));
  return latestMs > 0 ? timeOf(latestMs) : undefined;
}

export function statusOf(
  resource: RedisGroup,
  { readiness, statusFields, availability, connection }: GroupPlan,
  nowMs: number,
): RedisGroupStatus {
  const observedGeneration = resource.metadata.generation;
  const condition = (type: string, holds: boolean, reason: string, message: string): RedisGroupCondition => {
    const status = holds ? 'True' : 'False';
    const before = conditionOf(resource.status, type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : timeOf(nowMs);
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  };
  const { state, reason, message } = readiness;
  const conditions = [
    condition('Ready', state === 'ready', reason, message),
    condition('Available', availability === 'HasPrimary', availability, ''),
    state === 'stalled' ? condition('Stalled', true, reason, message) : condition('Stalled', false, 'NotStalled', ''),
  ];
  const secret = connection ?? conditionOf(resource.status, 'ConnectionSecret');
  if (secret)
    conditions.push(condition('ConnectionSecret', secret.reason === 'Written', secret.reason, secret.message));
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

/**
 * A group that a newer release manages is left alone until its spec changes. Two releases may render a spec
 * differently, and would otherwise restart its members in turn for ever.
 */
export function isManagedByNewerRelease({ metadata, status }: RedisGroup): boolean {
  const isNewer = (status?.operatorVersion ?? '').localeCompare(packageJson.version, 'en', { numeric: true }) > 0;
  return isNewer && status?.observedGeneration === metadata.generation;
}

export function conditionOf(status: RedisGroupStatus | undefined, type: string): RedisGroupCondition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

export function timeOf(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+/, '');
}
