import packageJson from '../../../package.json' with { type: 'json' };
import { LAST_BACKUP_ANNOTATION } from '../../adapters/kubernetes/labels.ts';
import type { News } from '../cluster/writes.ts';
import type { RedisGroup, Status } from '../resource/status.ts';
import type { Plan } from './plan.ts';
import type { Situation } from './situation.ts';
import { newestOf } from '../../core/model/server-versions.ts';

type Condition = NonNullable<Status['conditions']>[number];

/** What was known from members that are gone stays. */
export function factsOf({ members, primary, sight }: Situation): Status {
  const before = sight.resource.status ?? {};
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

export function statusOf(resource: RedisGroup, { verdict, facts, isAvailable }: Plan, nowMs: number): Status {
  const observedGeneration = resource.metadata.generation;
  const condition = (type: string, holds: boolean, reason: string, message: string): Condition => {
    const status = holds ? 'True' : 'False';
    const before = conditionOf(resource.status, type);
    const lastTransitionTime = before?.status === status ? before.lastTransitionTime : timeOf(nowMs);
    return { type, status, reason, message, observedGeneration, lastTransitionTime };
  };
  const { state, reason, message } = verdict;
  const conditions = [
    condition('Ready', state === 'ready', reason, message),
    condition('Available', isAvailable, isAvailable ? 'HasPrimary' : 'NoPrimary', ''),
    state === 'stalled' ? condition('Stalled', true, reason, message) : condition('Stalled', false, 'NotStalled', ''),
  ];
  const status = { ...resource.status, ...facts, observedGeneration, conditions, operatorVersion: packageJson.version };
  // As the API server will give it back, with nothing undefined.
  return JSON.parse(JSON.stringify(status)) as Status;
}

/** What a change of status is worth telling. */
export function newsBetween(before: Status | undefined, after: Status): News[] {
  const news: News[] = [];
  if (after.primary && after.primary !== before?.primary) {
    news.push({ reason: 'NewPrimary', message: `${after.primary} is the primary.` });
  }
  for (const type of ['Ready', 'Stalled']) {
    const [was, now] = [conditionOf(before, type), conditionOf(after, type)];
    if (now?.status !== 'True' || (was?.status === 'True' && was.reason === now.reason)) continue;
    news.push({ reason: now.reason, message: now.message, isWarning: type === 'Stalled' });
  }
  return news;
}

/** Two releases may render a spec differently, and would restart its members in turn for ever. */
export function isLeftToNewer({ metadata, status }: RedisGroup): boolean {
  const isNewer = (status?.operatorVersion ?? '').localeCompare(packageJson.version, 'en', { numeric: true }) > 0;
  return isNewer && status?.observedGeneration === metadata.generation;
}

function conditionOf(status: Status | undefined, type: string): Condition | undefined {
  return status?.conditions?.find((condition) => condition.type === type);
}

export function timeOf(ms: number): string {
  return new Date(ms).toISOString().replace(/\.\d+/, '');
}
