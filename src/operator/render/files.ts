/** The members' configuration files, and which changes to them need a restart. */
import { stringify } from 'yaml';
import { isReadAtStart } from '../../config/group-setting-rules.ts';
import { fields } from '../../config/schema.ts';
import { checksumOf } from '../cluster/writes.ts';
import type { Texts } from '../cluster/objects.ts';
import type { Spec } from '../resource/spec.ts';

export const TLS_DIR = '/etc/redis-autopilot/tls';
export const BACKUP_DIR = '/backups';
export const RESTORE_DIR = '/restore';

const RELOADED = new Set(Object.values(fields).flatMap(({ key, live }) => (live ? key : [])));

/** A claim is mounted once, even if it serves both. */
export function restoreClaimOf({ backup, restore }: Spec): string | undefined {
  return restore?.existingClaim === backup?.existingClaim ? undefined : restore?.existingClaim;
}

/** By the keys of the agent's file. */
export function agentSettingsOf(spec: Spec): Record<string, unknown> {
  const { backup, restore, standby, tls } = spec;
  const settings = {
    ...spec.settings,
    watchConfig: true,
    bootstrapExpect: Math.max(1, spec.replicas),
    backupUrl: backup?.existingClaim ? `file://${BACKUP_DIR}` : backup?.url,
    backupEndpoint: backup?.endpoint,
    backupSchedule: backup?.schedule,
    backupKeep: backup?.keep,
    backupMaxAge: backup?.maxAge,
    backupContinuous: backup?.continuous,
    backupWindow: backup?.window,
    restoreUrl: restoreClaimOf(spec) ? `file://${RESTORE_DIR}` : restore?.url,
    restoreEndpoint: restore?.endpoint,
    restoreGroup: restore?.group,
    restoreFrom: restore?.from,
    restoreAt: restore?.at,
    standbyOf: standby?.url,
    standbyUser: standby?.user,
    tlsDir: tls && TLS_DIR,
    tlsAuthClients: tls?.authClients,
  };
  const given = Object.entries(settings).filter(([, value]) => value !== undefined);
  return Object.fromEntries(given.sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Those that travel through the record. The others are in redis.conf. */
export function liveRedisSettingsOf({ redis }: Spec): Texts {
  const live = Object.entries(redis.settings).filter(([name]) => !isReadAtStart(name));
  return Object.fromEntries(live.map(([name, value]) => [name, String(value).trim()]));
}

function redisConfOf({ persistence, redis }: Spec): string {
  const atStart = Object.entries(redis.settings).filter(([name]) => isReadAtStart(name));
  const durability = persistence.enabled ? 'appendonly yes' : 'save ""';
  return [durability, redis.config ?? '', ...atStart.map((words) => words.join(' ')), ''].join('\n');
}

export function filesOf(spec: Spec): Texts {
  // Quoted, so that no text can pass for YAML's own.
  const yaml = stringify(agentSettingsOf(spec), { defaultStringType: 'QUOTE_DOUBLE', doubleQuotedAsJSON: true });
  return { 'autopilot.yaml': yaml, 'redis.conf': redisConfOf(spec) };
}

/** Changes when the members must restart to follow their files. */
export function restartChecksumOf(spec: Spec): string {
  return checksumOf([Object.entries(agentSettingsOf(spec)).filter(([key]) => !RELOADED.has(key)), redisConfOf(spec)]);
}
