/** A member's pod, as the chart makes it. */
import { CONFIG_VARIABLE } from '../../config/flags.ts';
import { hookSettings } from '../../config/sections/hooks.ts';
import type { DesiredGroup, RedisGroupSpec } from '../resource/spec.ts';
import { BACKUP_DIR, CONFIG_DIR, restartChecksumOf, RESTORE_DIR, restoreClaimOf } from './files.ts';
import { labelsOf, selectorOf } from './metadata.ts';
import {
  antiAffinityOf,
  CHECKSUM_ANNOTATION,
  passwordEnvOf,
  portsOf,
  present,
  probesOf,
  SETTINGS_MOUNTS,
  settingsVolumesOf,
  TLS_MOUNT,
} from './pod-parts.ts';

const REDIS_COMMAND = ['--', 'redis-server', `${CONFIG_DIR}/redis.conf`];

export function podTemplateOf(group: DesiredGroup): object {
  const { name, spec } = group;
  return {
    metadata: {
      labels: { ...spec.podLabels, ...selectorOf(group), ...labelsOf(group) },
      annotations: {
        'kubectl.kubernetes.io/default-container': 'autopilot',
        ...spec.podAnnotations,
        [CHECKSUM_ANNOTATION]: restartChecksumOf(spec),
      },
    },
    spec: {
      ...podBasicsOf(group),
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      affinity: spec.affinity ?? antiAffinityOf(selectorOf(group)),
      topologySpreadConstraints: spec.topologySpreadConstraints,
      ...containersOf(group),
      volumes: volumesOf(name, spec),
    },
  };
}

/** What any pod of the group needs in order to be admitted and to run. */
export function podBasicsOf({ name, spec }: DesiredGroup): object {
  const { imagePullSecrets, nodeSelector, tolerations, priorityClassName } = spec;
  return {
    serviceAccountName: name,
    // The token is mounted by an explicit volume, to keep it out of Redis's container.
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: spec.podSecurityContext,
    ...{ imagePullSecrets, nodeSelector, tolerations, priorityClassName },
  };
}

function containersOf(group: DesiredGroup): object {
  const { spec } = group;
  const autopilot = { name: 'autopilot', ...agentContainerOf(group), ...probesOf(spec) };
  if (spec.mode === 'entrypoint') {
    return {
      containers: [{ ...autopilot, args: ['run', ...REDIS_COMMAND], ports: portsOf('redis', 'http', 'sentinel') }],
    };
  }
  const redis = {
    name: 'redis',
    image: spec.redis.image,
    imagePullPolicy: spec.imagePullPolicy,
    args: ['redis-server', '/data/autopilot/redis.conf', '--replicaof', '127.0.0.1', '0'],
    securityContext: spec.securityContext,
    resources: spec.redis.resources,
    volumeMounts: sharedMountsOf(spec),
    lifecycle: { preStop: { exec: { command: ['sh', '/data/autopilot/await-handover.sh'] } } },
    ports: portsOf('redis'),
  };
  return {
    initContainers: [{ name: 'prestart', args: ['prestart', ...REDIS_COMMAND], ...agentContainerOf(group) }],
    containers: [redis, { ...autopilot, args: ['run'], ports: portsOf('http', 'sentinel') }],
  };
}

/** What the containers that run the agent's image share. */
function agentContainerOf({ name, namespace, spec }: DesiredGroup): object {
  const credentials = spec.backup?.existingSecret ?? spec.restore?.existingSecret;
  return {
    image: spec.image,
    imagePullPolicy: spec.imagePullPolicy,
    securityContext: spec.securityContext,
    resources: spec.mode === 'sidecar' ? spec.resources : spec.redis.resources,
    env: [
      { name: CONFIG_VARIABLE, value: `${CONFIG_DIR}/autopilot.yaml` },
      { name: 'AUTOPILOT_STORE', value: 'kubernetes' },
      { name: 'AUTOPILOT_GROUP', value: name },
      { name: 'AUTOPILOT_PEERS', value: `${name}-members` },
      { name: 'AUTOPILOT_SENTINEL_DOMAIN', value: `${name}-members.${namespace}.svc` },
      ...passwordEnvOf(spec),
      { name: 'AUTOPILOT_NAME', valueFrom: { fieldRef: { fieldPath: 'metadata.name' } } },
      { name: 'AUTOPILOT_ADVERTISE', valueFrom: { fieldRef: { fieldPath: 'status.podIP' } } },
      ...standbyEnvOf(spec),
      ...hookEnvOf(spec),
      ...(spec.extraEnv ?? []),
    ],
    envFrom: credentials && [{ secretRef: { name: credentials } }],
    volumeMounts: present<object>(
      ...sharedMountsOf(spec),
      ...SETTINGS_MOUNTS,
      { name: 'api-access', mountPath: '/var/run/secrets/kubernetes.io/serviceaccount', readOnly: true },
      spec.backup?.existingClaim && { name: 'backups', mountPath: BACKUP_DIR },
      restoreClaimOf(spec) && { name: 'restore', mountPath: RESTORE_DIR, readOnly: true },
    ),
  };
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

function volumesOf(name: string, spec: RedisGroupSpec): object[] {
  const { backup, persistence, extraVolumes = [] } = spec;
  const restoreClaim = restoreClaimOf(spec);
  const sources = [
    { serviceAccountToken: { path: 'token' } },
    { configMap: { name: 'kube-root-ca.crt', items: [{ key: 'ca.crt', path: 'ca.crt' }] } },
    { downwardAPI: { items: [{ path: 'namespace', fieldRef: { fieldPath: 'metadata.namespace' } }] } },
  ];
  return present<object>(
    ...settingsVolumesOf(name, spec),
    backup?.existingClaim && { name: 'backups', persistentVolumeClaim: { claimName: backup.existingClaim } },
    restoreClaim && { name: 'restore', persistentVolumeClaim: { claimName: restoreClaim } },
    { name: 'api-access', projected: { sources } },
    !persistence.enabled && { name: 'data', emptyDir: {} },
    ...extraVolumes,
  );
}
