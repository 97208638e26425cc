/** The proxy's objects, as the chart makes them. */
import { CONFIG_VARIABLE } from '../../config/flags.ts';
import type { ObjectManifest, StringMap } from '../cluster/objects.ts';
import { checksumOf } from '../cluster/writes.ts';
import type { ProxySpec } from '../resource/shared/proxy.ts';
import type { DesiredGroup } from '../resource/spec.ts';
import { copied } from './copied.ts';
import { CONFIG_DIR, proxySettingsOf } from './files.ts';
import { guardsOf } from './guards.ts';
import { manifestOf, podLabelsOf, proxySelectorOf } from './metadata.ts';
import {
  antiAffinityOf,
  CHECKSUM_ANNOTATION,
  containerOf,
  everyPodOf,
  nonEmpty,
  passwordEnvOf,
  portsOf,
  present,
  probesOf,
  settingsMountsOf,
  settingsVolumesOf,
  TLS_MOUNT,
} from './pod-parts.ts';
import { clientServiceOf } from './services.ts';

export const PROXY_SUFFIX = '-proxy';

/** None unless the proxy is enabled. */
export function proxyObjectsOf(group: DesiredGroup): ObjectManifest[] {
  const { proxy, replicas: members } = group.spec;
  if (!proxy?.enabled) return [];
  const selector = proxySelectorOf(group);
  const deployment = {
    // A proxy with no members would never be ready.
    replicas: members > 0 ? proxy.replicas : 0,
    // An old copy stops only once a new one has reached the primary.
    strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge: 1, maxUnavailable: 0 } },
    selector: { matchLabels: selector },
    template: podTemplateOf(group, proxy, selector),
  };
  return [
    clientServiceOf(group, PROXY_SUFFIX, proxy.service, { selector, ...copied(group.spec, 'proxyService') }),
    ...guardsOf(group, selector, { clients: ['redis'], monitors: ['http'] }, PROXY_SUFFIX),
    manifestOf(group, 'Deployment', { spec: deployment }, PROXY_SUFFIX),
  ];
}

function podTemplateOf(group: DesiredGroup, proxy: ProxySpec, selector: StringMap): object {
  const { spec } = group;
  return {
    metadata: {
      labels: podLabelsOf(group, proxy.podLabels, selector),
      annotations: { ...proxy.podAnnotations, [CHECKSUM_ANNOTATION]: checksumOf(proxySettingsOf(spec)) },
    },
    spec: {
      ...everyPodOf(group),
      ...spreadingOf(group, selector),
      ...copied(spec, 'proxyPod'),
      terminationGracePeriodSeconds: spec.terminationGracePeriodSeconds,
      containers: [proxyContainerOf(group, proxy)],
      volumes: [...settingsVolumesOf(group), ...(spec.extraVolumes ?? [])],
    },
  };
}

function spreadingOf({ spec }: DesiredGroup, selector: StringMap): object {
  const nodeAffinity = nonEmpty(spec.affinity?.nodeAffinity as object | undefined);
  // Anti-affinity also counts the old copies, so by itself it lets a rollout put the new ones on one node.
  const spread = {
    maxSkew: 1,
    topologyKey: 'kubernetes.io/hostname',
    whenUnsatisfiable: 'ScheduleAnyway',
    matchLabelKeys: ['pod-template-hash'],
    labelSelector: { matchLabels: selector },
  };
  return { affinity: { nodeAffinity, ...antiAffinityOf(selector) }, topologySpreadConstraints: [spread] };
}

/** The members' extra variables and mounts are here too, since the group's secret may come from them. */
function proxyContainerOf(group: DesiredGroup, { resources, extraEnv: ownEnv = [] }: ProxySpec): object {
  const { name, spec } = group;
  const { extraEnv = [], extraVolumes = [], extraVolumeMounts = [] } = spec;
  return {
    ...containerOf(group, 'proxy', resources),
    args: ['proxy'],
    env: [
      { name: CONFIG_VARIABLE, value: `${CONFIG_DIR}/proxy.yaml` },
      { name: 'AUTOPILOT_GROUP', value: name },
      { name: 'AUTOPILOT_PEERS', value: `${name}-members` },
      ...passwordEnvOf(group),
      ...extraEnv.filter((variable) => !ownEnv.some((own) => own.name === variable.name)),
      ...ownEnv,
    ],
    volumeMounts: present<object>(
      ...settingsMountsOf(group),
      spec.tls && TLS_MOUNT,
      // A mount may also name a volume that only members have, such as `data`.
      ...extraVolumeMounts.filter((mount) => extraVolumes.some((volume) => volume.name === mount.name)),
    ),
    ...probesOf(spec),
    ports: portsOf('redis', 'http'),
  };
}
