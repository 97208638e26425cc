/** The proxy's objects, as the chart makes them. */
import { CONFIG_VARIABLE } from '../../config/flags.ts';
import { PROXY_LABEL, type ObjectManifest, type StringMap } from '../cluster/objects.ts';
import { checksumOf } from '../cluster/writes.ts';
import type { DesiredGroup, ProxySpec } from '../resource/spec.ts';
import { CONFIG_DIR, proxySettingsOf } from './files.ts';
import { guardsOf } from './guards.ts';
import { labelsOf, manifestOf, withMetadata } from './metadata.ts';
import {
  antiAffinityOf,
  CHECKSUM_ANNOTATION,
  nonEmpty,
  passwordEnvOf,
  PORTS,
  portsOf,
  present,
  probesOf,
  SETTINGS_MOUNTS,
  settingsVolumesOf,
  TLS_MOUNT,
} from './pod-parts.ts';

export const PROXY_SUFFIX = '-proxy';

/** None unless the proxy is enabled. */
export function proxyObjectsOf(group: DesiredGroup): ObjectManifest[] {
  const { proxy, replicas: members } = group.spec;
  if (!proxy?.enabled) return [];
  const selector = { [PROXY_LABEL]: group.name };
  const service = { type: proxy.service.type, selector, ports: [{ name: 'redis', port: PORTS.redis }] };
  const annotations = nonEmpty(proxy.service.annotations);
  const deployment = {
    // A proxy with no members would never be ready.
    replicas: members > 0 ? proxy.replicas : 0,
    // An old copy stops only once a new one has reached the primary.
    strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
    selector: { matchLabels: selector },
    template: podTemplateOf(group, proxy, selector),
  };
  return [
    withMetadata(manifestOf(group, 'Service', { spec: service }, PROXY_SUFFIX), { annotations }),
    ...guardsOf(group, selector, ['redis'], PROXY_SUFFIX),
    manifestOf(group, 'Deployment', { spec: deployment }, PROXY_SUFFIX),
  ];
}

function podTemplateOf(group: DesiredGroup, proxy: ProxySpec, selector: StringMap): object {
  const { name, spec } = group;
  return {
    metadata: {
      labels: { ...proxy.podLabels, ...selector, ...labelsOf(group) },
      annotations: { ...proxy.podAnnotations, [CHECKSUM_ANNOTATION]: checksumOf(proxySettingsOf(spec)) },
    },
    spec: {
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      securityContext: spec.podSecurityContext,
      imagePullSecrets: spec.imagePullSecrets,
      ...schedulingOf(group, proxy, selector),
      containers: [containerOf(group, proxy)],
      volumes: [...settingsVolumesOf(name, spec), ...(spec.extraVolumes ?? [])],
    },
  };
}

function schedulingOf({ spec }: DesiredGroup, proxy: ProxySpec, selector: StringMap): object {
  const nodeAffinity = nonEmpty(spec.affinity?.nodeAffinity as object | undefined);
  // Anti-affinity also counts the old copies, so by itself it lets a rollout put the new ones on one node.
  const spread = {
    maxSkew: 1,
    topologyKey: 'kubernetes.io/hostname',
    whenUnsatisfiable: 'ScheduleAnyway',
    matchLabelKeys: ['pod-template-hash'],
    labelSelector: { matchLabels: selector },
  };
  return {
    nodeSelector: nonEmpty(proxy.nodeSelector) ?? spec.nodeSelector,
    tolerations: nonEmpty(proxy.tolerations) ?? spec.tolerations,
    priorityClassName: proxy.priorityClassName ?? spec.priorityClassName,
    affinity: nonEmpty(proxy.affinity) ?? { nodeAffinity, ...antiAffinityOf(selector) },
    topologySpreadConstraints: nonEmpty(proxy.topologySpreadConstraints) ?? [spread],
  };
}

/** The members' extra variables and mounts are here too, since the group's secret may come from them. */
function containerOf({ name, spec }: DesiredGroup, { resources, extraEnv: ownEnv = [] }: ProxySpec): object {
  const { extraEnv = [], extraVolumes = [], extraVolumeMounts = [] } = spec;
  return {
    name: 'proxy',
    image: spec.image,
    imagePullPolicy: spec.imagePullPolicy,
    args: ['proxy'],
    securityContext: spec.securityContext,
    resources,
    env: [
      { name: CONFIG_VARIABLE, value: `${CONFIG_DIR}/proxy.yaml` },
      { name: 'AUTOPILOT_GROUP', value: name },
      { name: 'AUTOPILOT_PEERS', value: `${name}-members` },
      ...passwordEnvOf(spec),
      ...extraEnv.filter((variable) => !ownEnv.some((own) => own.name === variable.name)),
      ...ownEnv,
    ],
    volumeMounts: present<object>(
      ...SETTINGS_MOUNTS,
      spec.tls && TLS_MOUNT,
      // A mount may also name a volume that only members have, such as `data`.
      ...extraVolumeMounts.filter((mount) => extraVolumes.some((volume) => volume.name === mount.name)),
    ),
    ...probesOf(spec),
    ports: portsOf('redis', 'http'),
  };
}
