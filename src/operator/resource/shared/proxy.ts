import * as z from 'zod';
import { proxySettings } from '../../../config/sections/proxy.ts';
import { copiedTo } from '../places.ts';
import { fieldFor } from '../settings.ts';
import {
  labels,
  objectName,
  otherServiceFields,
  part,
  parts,
  resources,
  serviceSpecFields,
  stringMap,
  variables,
} from './types.ts';

const AS_THE_MEMBERS = "Default: the members'.";

const proxy = z.object({
  enabled: z.boolean().default(false),
  replicas: z.int32().min(1).max(100).default(2).describe('Copies. None runs while the group has no members.'),
  durable: z.boolean().default(true).describe('Answer a write only once it is confirmed.'),
  ...copiedTo(
    'proxySettings',
    { maxWait: fieldFor(proxySettings.proxyMaxWaitMs), maxClients: fieldFor(proxySettings.proxyMaxClients) },
    'proxy',
  ),
  resources: resources
    .default({ requests: { cpu: '100m', memory: '128Mi' } })
    .describe('A memory limit should be 384Mi or more, since slow clients may have 256 MiB buffered.'),
  service: z.object({ ...copiedTo('proxyService', serviceSpecFields), ...otherServiceFields }).prefault({}),
  extraEnv: variables.optional().describe("These win over the members' extraEnv."),
  podLabels: labels.optional(),
  podAnnotations: stringMap.optional(),
  ...copiedTo('proxyPod', {
    nodeSelector: stringMap.optional().describe(AS_THE_MEMBERS),
    tolerations: parts.optional().describe(AS_THE_MEMBERS),
    priorityClassName: objectName.optional().describe(AS_THE_MEMBERS),
    affinity: part
      .optional()
      .describe("Default: copies keep to the members' nodeAffinity, and prefer different nodes and zones."),
    topologySpreadConstraints: parts.optional().describe('Default: a rollout spreads its copies over nodes.'),
  }),
});

export type ProxySpec = z.infer<typeof proxy>;

export const proxyFields = {
  proxy: proxy.optional().describe('The Service <name>-proxy, whose clients need know nothing of failovers.'),
};
