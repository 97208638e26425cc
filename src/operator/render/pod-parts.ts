/** What the pods of the members and of the proxy have in common. */
import type { StringMap } from '../cluster/objects.ts';
import type { RedisGroupSpec } from '../resource/spec.ts';
import { CONFIG_DIR, TLS_DIR } from './files.ts';

const AUTH_DIR = '/etc/redis-autopilot/auth';

export const CHECKSUM_ANNOTATION = 'redis-autopilot/config-checksum';

export const PORTS = { redis: 6379, http: 8008, sentinel: 26379 };

export type PortName = keyof typeof PORTS;

export const TLS_MOUNT = { name: 'tls', mountPath: TLS_DIR, readOnly: true };

export const SETTINGS_MOUNTS = [
  { name: 'config', mountPath: CONFIG_DIR, readOnly: true },
  { name: 'auth', mountPath: AUTH_DIR, readOnly: true },
];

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

export function passwordEnvOf({ auth }: RedisGroupSpec): object[] {
  return [
    { name: 'AUTOPILOT_REDIS_PASSWORD_FILE', value: `${AUTH_DIR}/${auth?.existingSecretKey ?? 'password'}` },
    { name: 'AUTOPILOT_PREVIOUS_REDIS_PASSWORD_FILE', value: `${AUTH_DIR}/previous-password` },
  ];
}

/** The volumes of `SETTINGS_MOUNTS` and `TLS_MOUNT`. */
export function settingsVolumesOf(name: string, { auth, tls }: RedisGroupSpec): object[] {
  return present<object>(
    { name: 'config', configMap: { name } },
    { name: 'auth', secret: { secretName: auth?.existingSecret ?? name } },
    tls && { name: 'tls', secret: { secretName: tls.existingSecret } },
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
