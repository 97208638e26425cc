/** A member's containers. */
import { CONFIG_VARIABLE } from '../../config/flags.ts';
import { hookSettings } from '../../config/sections/hooks.ts';
import type { DesiredGroup, RedisGroupSpec } from '../resource/spec.ts';
import { BACKUP_DIR, CONFIG_DIR, RESTORE_DIR, restoreClaimOf } from './files.ts';
import { API_ACCESS, EXPORTER, SIDECAR } from './fixed-parts.ts';
import {
  containerOf,
  nonEmpty,
  passwordEnvOf,
  portsOf,
  present,
  probesOf,
  settingsMountsOf,
  TLS_MOUNT,
} from './pod-parts.ts';
import { userSecretsOf } from './users.ts';

const REDIS_COMMAND = ['--', 'redis-server', `${CONFIG_DIR}/redis.conf`];

export function containersOf(group: DesiredGroup): object {
  const { mode, metrics, sidecars = [], initContainers = [] } = group.spec;
  const isSidecar = mode === 'sidecar';
  const agent = {
    ...agentContainerOf(group, 'autopilot'),
    ...probesOf(group.spec),
    args: isSidecar ? ['run'] : ['run', ...REDIS_COMMAND],
    ports: isSidecar ? portsOf('http', 'sentinel') : portsOf('redis', 'http', 'sentinel'),
  };
  const before = present<object>(
    ...initContainers,
    metrics?.enabled && {
      ...containerOf(group, 'metrics-password', metrics.resources),
      command: EXPORTER.makePassword,
      volumeMounts: [EXPORTER.mount],
    },
    isSidecar && { ...agentContainerOf(group, 'prestart'), args: ['prestart', ...REDIS_COMMAND] },
  );
  return {
    initContainers: nonEmpty(before),
    containers: present(isSidecar && redisContainerOf(group), agent, exporterOf(group), ...sidecars),
  };
}

function redisContainerOf(group: DesiredGroup): object {
  const { redis } = group.spec;
  return {
    ...containerOf(group, 'redis', redis.resources, redis.image),
    ...SIDECAR.redis,
    volumeMounts: [...sharedMountsOf(group.spec), { ...SIDECAR.mount, readOnly: true }],
    ports: portsOf('redis'),
  };
}

function exporterOf(group: DesiredGroup): object | undefined {
  const { metrics, tls } = group.spec;
  if (!metrics?.enabled) return undefined;
  return {
    ...containerOf(group, 'metrics', metrics.resources, metrics.image),
    env: [...EXPORTER.login, ...(tls ? EXPORTER.tls : EXPORTER.plain), ...(metrics.extraEnv ?? [])],
    volumeMounts: present<object>(EXPORTER.mount, tls && TLS_MOUNT),
    ports: portsOf('metrics'),
  };
}

function agentContainerOf(group: DesiredGroup, name: string): object {
  const { spec } = group;
  const isSidecar = spec.mode === 'sidecar';
  const credentials = spec.backup?.existingSecret ?? spec.restore?.existingSecret;
  return {
    ...containerOf(group, name, isSidecar ? spec.resources : spec.redis.resources),
    env: agentEnvOf(group),
    envFrom: credentials && [{ secretRef: { name: credentials } }],
    volumeMounts: present<object>(
      ...sharedMountsOf(spec),
      ...settingsMountsOf(group),
      ...userSecretsOf(group).map(({ mount }) => mount),
      API_ACCESS.mount,
      isSidecar && SIDECAR.mount,
      spec.metrics?.enabled && EXPORTER.mount,
      spec.backup?.existingClaim && { name: 'backups', mountPath: BACKUP_DIR },
      restoreClaimOf(spec) && { name: 'restore', mountPath: RESTORE_DIR, readOnly: true },
    ),
  };
}

function agentEnvOf(group: DesiredGroup): object[] {
  const { name, namespace, spec } = group;
  const { maxmemoryPercent: percent, resources } = spec.redis;
  const isSidecar = spec.mode === 'sidecar';
  return present<object>(
    { name: CONFIG_VARIABLE, value: `${CONFIG_DIR}/autopilot.yaml` },
    { name: 'AUTOPILOT_USERS_FILE', value: `${CONFIG_DIR}/users.yaml` },
    { name: 'AUTOPILOT_STORE', value: 'kubernetes' },
    { name: 'AUTOPILOT_GROUP', value: name },
    { name: 'AUTOPILOT_PEERS', value: `${name}-members` },
    { name: 'AUTOPILOT_SENTINEL_DOMAIN', value: `${name}-members.${namespace}.svc` },
    ...passwordEnvOf(group),
    { name: 'AUTOPILOT_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
    { name: 'AUTOPILOT_ADVERTISE', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
    isSidecar && SIDECAR.variable,
    // Without a limit, Kubernetes would give the node's memory.
    isSidecar && resources.limits?.memory !== undefined && SIDECAR.memoryLimit,
    percent !== undefined && { name: 'AUTOPILOT_MAXMEMORY_PERCENT', value: String(percent) },
    spec.metrics?.enabled && EXPORTER.user,
    ...standbyEnvOf(spec),
    ...hookEnvOf(spec),
    ...(spec.extraEnv ?? []),
  );
}

function standbyEnvOf({ standby }: RedisGroupSpec): object[] {
  if (!standby?.existingSecret) return [];
  const from = (key: string): object => ({ secretKeyRef: { name: standby.existingSecret, key } });
  const { existingSecretKey, sentinelSecretKey } = standby;
  return present(
    { name: 'AUTOPILOT_STANDBY_PASSWORD', valueFrom: from(existingSecretKey) },
    sentinelSecretKey && { name: 'AUTOPILOT_STANDBY_SENTINEL_PASSWORD', valueFrom: from(sentinelSecretKey) },
  );
}

/**
 * Hooks are passed as variables, so that a bad hook stops a rollout at its first member. From the config file, every
 * member would reload the hook at once.
 */
function hookEnvOf({ hooks = {} }: RedisGroupSpec): object[] {
  return Object.entries(hookSettings).flatMap(([key, { variable }]) => {
    const hook = hooks[key];
    if (hook === undefined) return [];
    const text = typeof hook === 'string' ? hook : JSON.stringify(hook);
    // Kubernetes fills in $(NAME), and reads $$ as $.
    return { name: variable, value: text.replaceAll('$', () => '$$') };
  });
}

function sharedMountsOf({ tls, extraVolumeMounts = [] }: RedisGroupSpec): object[] {
  return present<object>({ name: 'data', mountPath: '/data' }, tls && TLS_MOUNT, ...extraVolumeMounts);
}
