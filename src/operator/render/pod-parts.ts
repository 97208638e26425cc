/** What the pods of the members and of the proxy have in common. */
import type { StringMap } from '../cluster/objects.ts';
import { REDIS_ID } from '../resource/shared/pods.ts';
import { imageOf, passwordSourceOf, type DesiredGroup, type RedisGroupSpec } from '../resource/spec.ts';
import { copied } from './copied.ts';
import { CONFIG_DIR, TLS_DIR } from './files.ts';

const AUTH_DIR = '/etc/redis-autopilot/auth';

export const CHECKSUM_ANNOTATION = 'redis-autopilot/config-checksum';

export const PORTS = { redis: 6379, http: 8008, sentinel: 26379, metrics: 9121 };

export type PortName = keyof typeof PORTS;

export const TLS_MOUNT = { name: 'tls', mountPath: TLS_DIR, readOnly: true };

/** Leaves out the items whose condition does not hold. */
export function present<T>(...items: (T | false | '' | undefined)[]): T[] {
  return items.filter((item): item is T => Boolean(item));
}

export function nonEmpty<T extends object>(map: T | undefined): T | undefined {
  return map && Object.keys(map).length > 0 ? map : undefined;
}

export function portsOf(...names: PortName[]): object[] {
  return names.map((name) => ({ name, containerPort: PORTS[name] }));
}

export function probesOf(spec: RedisGroupSpec): object {
  return {
    livenessProbe: { httpGet: { path: '/livez', port: 'http' }, ...spec.livenessProbe },
    readinessProbe: { httpGet: { path: '/readyz', port: 'http' }, ...spec.readinessProbe },
  };
}

/** The ports that serve a member's metrics. */
export function metricsPortsOf({ metrics }: RedisGroupSpec): PortName[] {
  return metrics?.enabled ? ['http', 'metrics'] : ['http'];
}

export function isForOpenShift({ spec, isOpenShift = false }: DesiredGroup): boolean {
  const choice = spec.global?.compatibility?.openshift?.adaptSecurityContext ?? 'auto';
  return choice === 'auto' ? isOpenShift : choice === 'force';
}

/** What any pod of the group needs in order to be admitted and to run. */
export function everyPodOf(group: DesiredGroup): Record<string, unknown> {
  const { imagePullSecrets = [], global, podSecurityContext } = group.spec;
  const pullSecrets = new Set([...imagePullSecrets.map(({ name }) => name), ...(global?.imagePullSecrets ?? [])]);
  // OpenShift admits only ids from the namespace's own range, and assigns them where none is given.
  const withoutIds = Object.fromEntries(Object.entries(podSecurityContext).filter(([, value]) => value !== REDIS_ID));
  return {
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    securityContext: isForOpenShift(group) ? withoutIds : podSecurityContext,
    imagePullSecrets: nonEmpty([...pullSecrets].map((name) => ({ name }))),
    ...copied(group.spec, 'everyPod'),
  };
}

/** The start of any container. Without an `image`, it runs the agent's. */
export function containerOf(group: DesiredGroup, name: string, resources: object | undefined, image?: string): object {
  const { imagePullPolicy, securityContext } = group.spec;
  return { name, image: imageOf(group, image), imagePullPolicy, securityContext, resources };
}

export function passwordEnvOf(group: DesiredGroup): object[] {
  const password = passwordSourceOf(group);
  if (!password) return [];
  return [
    { name: 'AUTOPILOT_REDIS_PASSWORD_FILE', value: `${AUTH_DIR}/${password.key}` },
    { name: 'AUTOPILOT_PREVIOUS_REDIS_PASSWORD_FILE', value: `${AUTH_DIR}/previous-password` },
  ];
}

export function settingsMountsOf(group: DesiredGroup): object[] {
  return present<object>(
    { name: 'config', mountPath: CONFIG_DIR, readOnly: true },
    passwordSourceOf(group) && { name: 'auth', mountPath: AUTH_DIR, readOnly: true },
  );
}

/** The volumes of `settingsMountsOf` and `TLS_MOUNT`. */
export function settingsVolumesOf(group: DesiredGroup): object[] {
  const { name, spec } = group;
  const password = passwordSourceOf(group);
  return present<object>(
    { name: 'config', configMap: { name } },
    password && { name: 'auth', secret: { secretName: password.secret } },
    spec.tls && { name: 'tls', secret: { secretName: spec.tls.existingSecret } },
  );
}

export function antiAffinityOf(selector: StringMap): object {
  const labelSelector = { matchLabels: selector };
  const preferredDuringSchedulingIgnoredDuringExecution = [
    { weight: 100, podAffinityTerm: { topologyKey: 'kubernetes.io/hostname', labelSelector } },
    { weight: 50, podAffinityTerm: { topologyKey: 'topology.kubernetes.io/zone', labelSelector } },
  ];
  return { podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution } };
}
