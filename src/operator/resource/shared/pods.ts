/** The fields for a group's pods, and for what all of its objects carry. */
import * as z from 'zod';
import { copiedTo } from '../places.ts';
import { labels, objectName, part, parts, stringMap, variables } from './types.ts';

/** The official image's `redis` user and group. */
export const REDIS_ID = 999;

function probe(periodSeconds: number, timeoutSeconds: number, failureThreshold: number): z.ZodPrefault<z.ZodObject> {
  const count = (usual: number): z.ZodDefault<z.ZodInt32> => z.int32().min(1).default(usual);
  return z
    .object({
      initialDelaySeconds: z.int32().min(0).optional(),
      periodSeconds: count(periodSeconds),
      timeoutSeconds: count(timeoutSeconds),
      failureThreshold: count(failureThreshold),
    })
    .prefault({});
}

const openshift = z.object({
  adaptSecurityContext: z
    .enum(['auto', 'force', 'disabled'])
    .default('auto')
    .describe('Leave user and group ids to OpenShift, and ask for the right that it needs. auto: where it is found.'),
});

const global = z.object({
  imageRegistry: z.string().regex(/^\S*$/).optional().describe('Takes the place of the registry in every image.'),
  imagePullSecrets: z.array(objectName).optional().describe('Names, which are added to imagePullSecrets.'),
  compatibility: z.object({ openshift: openshift.optional() }).optional(),
});

export const podFields = {
  imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).default('IfNotPresent').describe('For all images.'),
  imagePullSecrets: z.array(z.object({ name: objectName })).optional(),
  global: global.optional().describe('What many charts read under these names.'),
  commonLabels: labels.optional().describe('Added to every object and pod. A change restarts the members.'),
  commonAnnotations: stringMap.optional().describe('Added to every object.'),
  podLabels: labels.optional().describe("Added to each member's pod."),
  podAnnotations: stringMap.optional().describe("Added to each member's pod."),
  extraEnv: variables.optional().describe('Variables for the agent, its hooks and the proxy.'),
  extraVolumes: parts.optional().describe('More volumes for each pod.'),
  extraVolumeMounts: parts.optional().describe('Mounts for Redis, the agent and the proxy.'),
  sidecars: parts.optional().describe("More containers for each member. Redis's files are in the volume `data`."),
  initContainers: parts.optional().describe("Containers that run before each member's own."),
  livenessProbe: probe(10, 5, 6).describe('Asks whether the agent runs, so a long load or sync is never cut short.'),
  readinessProbe: probe(2, 2, 3).describe('Asks whether the member is the primary or a replica that is in sync.'),
  terminationGracePeriodSeconds: z
    .int32()
    .min(1)
    .default(60)
    .describe("Must cover the agent's stopTimeout, the stop hooks, and Redis saving its data."),
  podSecurityContext: part
    .default({
      runAsNonRoot: true,
      runAsUser: REDIS_ID,
      runAsGroup: REDIS_ID,
      fsGroup: REDIS_ID,
      fsGroupChangePolicy: 'OnRootMismatch',
      seccompProfile: { type: 'RuntimeDefault' },
    })
    .describe('For each pod. Helm merges a value with this default, and a RedisGroup replaces it as a whole.'),
  securityContext: part
    .default({ allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ['ALL'] } })
    .describe('For each container, likewise. Both defaults meet the restricted Pod Security level.'),
  podDisruptionBudget: z
    .object({ enabled: z.boolean().default(true) })
    .prefault({})
    .describe('Lets evictions take one member, and one copy of the proxy, at a time.'),
  ...copiedTo('memberPod', {
    affinity: part.optional().describe('Default: members prefer different nodes and zones.'),
    topologySpreadConstraints: parts.optional(),
  }),
  ...copiedTo('everyPod', {
    nodeSelector: stringMap.optional(),
    tolerations: parts.optional(),
    priorityClassName: objectName.optional(),
    schedulerName: objectName.optional(),
    runtimeClassName: objectName.optional(),
    hostAliases: parts.optional(),
    dnsPolicy: z.enum(['ClusterFirst', 'None']).optional(),
    dnsConfig: part.optional(),
  }),
};
