/** The RedisGroup's spec, from which the CustomResourceDefinition is made. The defaults are the chart's. */
import * as z from 'zod';
import { backupSettings as backup } from '../../config/sections/backup.ts';
import { hookSettings } from '../../config/sections/hooks.ts';
import { proxySettings } from '../../config/sections/proxy.ts';
import { agentSettings, fieldFor, intOrString, redisSettings } from './settings.ts';
import { validations } from './validations.ts';

const AS_IN_POD = "As in a pod's spec.";

const image = z.string().max(512).regex(/^\S+$/);
const objectName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/);
const secretKey = z.string().regex(/^\.?[\w-][\w.-]*$/);
const stringMap = z.record(z.string(), z.string());
const bucketUrl = z.string().regex(/^(s3:\/\/|file:\/\/\/).+$/);
const endpoint = z.string().regex(/^https?:\/\/[^\s@?#]+$/);

/** A part of a pod's spec. The API server validates it only when it gets the StatefulSet. */
const podPart = z.record(z.string(), z.unknown());
const podParts = z.array(podPart);

const quantities = z.record(z.string(), intOrString.meta({ pattern: '^[0-9.]+([KMGTPE]i|[mkMGTPE]|e[0-9]+)?$' }));
const resources = z.object({ requests: quantities.optional(), limits: quantities.optional() });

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

const redis = z.object({
  image: image.default('redis:8').describe('Redis or Valkey. Used in sidecar mode only.'),
  allowDowngrade: z.boolean().optional().describe('Roll out an image even if it may not read the data.'),
  settings: redisSettings.default({}).describe('Settings that can change while Redis runs restart nothing.'),
  config: z
    .string()
    .max(65_536)
    .meta(
      validations([
        String.raw`!self.matches(r'(?im)^\s*(port|dir|bind|requirepass|replicaof|slaveof)\s')`,
        'It may not set port, dir, bind, requirepass or replicaof. The password goes in auth.',
      ]),
    )
    .optional()
    .describe('Lines of redis.conf. A change restarts the members.'),
  resources: resources.default({ requests: { cpu: '100m', memory: '256Mi' } }),
});

const persistence = z
  .object({
    enabled: z.boolean().default(true),
    size: z
      .string()
      .regex(/^[0-9]+(\.[0-9]+)?[MGTP]i?$/)
      .default('8Gi')
      .describe('It can be raised, if the storage class allows that.'),
    storageClass: objectName.optional(),
  })
  .meta(
    validations(
      ['self.enabled == oldSelf.enabled', 'enabled cannot change. Restore a backup into a new group.'],
      [
        'has(self.storageClass) ? has(oldSelf.storageClass) && self.storageClass == oldSelf.storageClass : !has(oldSelf.storageClass)',
        'storageClass cannot change. Restore a backup into a new group.',
      ],
    ),
  );

const bucket = {
  url: bucketUrl.optional().describe('s3://bucket/prefix'),
  endpoint: endpoint.optional().describe('Address of an S3-compatible server.'),
  existingSecret: objectName.optional().describe('Its keys become variables, such as AWS_ACCESS_KEY_ID.'),
  existingClaim: objectName.optional().describe('In place of a url: a claim that all members can mount at once.'),
};

const backups = z
  .object({
    ...bucket,
    schedule: fieldFor(backup.backupSchedule),
    keep: fieldFor(backup.backupKeep),
    maxAge: fieldFor(backup.backupMaxAgeMs),
    continuous: fieldFor(backup.backupContinuous),
    window: fieldFor(backup.backupWindowMs),
  })
  .meta(validations(['has(self.url) != has(self.existingClaim)', 'Give either url or existingClaim.']));

const restore = z
  .object({
    ...bucket,
    group: z
      .string()
      .regex(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/)
      .describe('The group that made the backup.'),
    from: fieldFor(backup.restoreFrom),
    at: z
      .string()
      .meta({ format: 'date-time' })
      .optional()
      .describe('Such as 2026-03-01T14:05:00Z. Default: the latest.'),
  })
  .meta(validations(['!has(self.url) || !has(self.existingClaim)', 'Give url or existingClaim, not both.']));

const standby = z.object({
  url: z
    .string()
    .regex(/^(rediss?|sentinel(\+tls)?):\/\/[^\s@]+$/)
    .describe('redis://host:port, or sentinel://host:port,host:port/master-name'),
  user: z.string().optional().describe("The source's ACL user."),
  existingSecret: objectName.optional().describe("Holds the source's password."),
  existingSecretKey: secretKey.default('password'),
  sentinelSecretKey: secretKey.optional().describe("The key of the Sentinels' password, if they have one."),
});

const podLabels = stringMap.meta({
  maxProperties: 64,
  ...validations([
    "self.all(key, !key.matches('^(redis-autopilot/|app.kubernetes.io/(name|instance|managed-by)$)'))",
    'The operator and the agent set app.kubernetes.io/name, instance and managed-by, and redis-autopilot/*.',
  ]),
});

const hooks = z.object(
  Object.fromEntries(
    Object.entries(hookSettings).map(([name, { help }]) => [name, z.unknown().describe(help).optional()]),
  ),
);

const variables = z.array(z.object({ name: z.string(), value: z.string().optional(), valueFrom: podPart.optional() }));

const AS_THE_MEMBERS = "Without it, the members'.";

const proxy = z.object({
  enabled: z.boolean().default(false),
  replicas: z.int32().min(1).max(100).default(2).describe('Copies. None runs while the group has no members.'),
  durable: z.boolean().default(true).describe('Answer a write only once it is confirmed.'),
  maxWait: fieldFor(proxySettings.proxyMaxWaitMs),
  maxClients: fieldFor(proxySettings.proxyMaxClients),
  resources: resources.default({ requests: { cpu: '100m', memory: '128Mi' } }),
  service: z
    .object({
      type: z.enum(['ClusterIP', 'NodePort', 'LoadBalancer']).default('ClusterIP'),
      annotations: stringMap.optional(),
    })
    .prefault({}),
  extraEnv: variables.optional().describe("These win over the members' extraEnv."),
  podLabels: podLabels.optional(),
  podAnnotations: stringMap.optional(),
  nodeSelector: stringMap.optional().describe(AS_THE_MEMBERS),
  tolerations: podParts.optional().describe(AS_THE_MEMBERS),
  priorityClassName: objectName.optional().describe(AS_THE_MEMBERS),
  affinity: podPart
    .optional()
    .describe("Without it, copies keep to the members' nodeAffinity, and prefer different nodes and zones."),
  topologySpreadConstraints: podParts.optional().describe('Without it, a rollout spreads its copies over nodes.'),
});

const crossFieldRules = validations(
  [
    "!has(self.backup) || !has(self.backup.continuous) || !self.backup.continuous || self.persistence.enabled || (has(self.redis.config) && self.redis.config.matches(r'(?im)^\\s*appendonly\\s+yes'))",
    'backup.continuous needs the AOF. Turn persistence on, or put `appendonly yes` in redis.config.',
  ],
  [
    '!has(self.restore) || has(self.restore.url) || has(self.restore.existingClaim) || has(self.backup)',
    'restore needs a url or an existingClaim, or that of backup.',
  ],
  [
    '!has(self.restore) || !has(self.restore.existingSecret) || !has(self.backup) || !has(self.backup.existingSecret) || self.restore.existingSecret == self.backup.existingSecret',
    'An agent has one set of credentials, so restore.existingSecret and backup.existingSecret must be the same.',
  ],
  ['!has(self.restore) || !has(self.standby)', 'A group starts from a backup or from a standby source, not both.'],
  ['!has(self.standby) || has(oldSelf.standby)', 'Only a new group can be a standby.'],
  [
    'has(self.tls) == has(oldSelf.tls) || oldSelf.replicas == 0',
    'Members with and without TLS cannot form a group. Scale to 0 first.',
  ],
);

export const specSchema = z
  .object({
    replicas: z.int32().min(0).max(100).default(3).describe('Members, the primary included.'),
    preferredPrimary: z
      .string()
      .max(56)
      .regex(/^[a-z0-9-]+-(0|[1-9][0-9]?)$/)
      .optional()
      .describe('A member, such as cache-0, that is made the primary whenever it is in sync.'),
    paused: z.boolean().optional().describe('Stops automatic failover and the operator, for work by hand.'),
    deletionPolicy: z
      .enum(['Retain', 'Delete'])
      .default('Retain')
      .describe('Whether the volumes, the generated password and the record go with the RedisGroup.'),
    mode: z
      .enum(['sidecar', 'entrypoint'])
      .default('sidecar')
      .describe("Whether the agent runs beside Redis's own image, or starts the Redis of its image."),
    image: image.optional().describe("The agent. Without it, a new group takes the operator's and keeps that."),
    imagePullPolicy: z.enum(['Always', 'IfNotPresent', 'Never']).default('IfNotPresent').describe('For both images.'),
    imagePullSecrets: z
      .array(z.object({ name: objectName }))
      .optional()
      .describe(AS_IN_POD),
    redis: redis.prefault({}).describe("Redis's image, settings and resources."),
    resources: resources.default({ requests: { cpu: '50m', memory: '96Mi' } }).describe('For the sidecar.'),
    persistence: persistence.prefault({}).describe('A volume for each member, with the AOF on.'),
    auth: z
      .object({ existingSecret: objectName, existingSecretKey: secretKey.default('password') })
      .optional()
      .describe('Without it, a password is generated once and kept in the Secret named after the group.'),
    tls: z
      .object({ existingSecret: objectName, authClients: z.boolean().default(false) })
      .optional()
      .describe('A Secret with tls.crt, tls.key and ca.crt, and whether clients must show a certificate.'),
    backup: backups.optional().describe('Where backups go, and when. They outlive the group.'),
    restore: restore.optional().describe('The backup that a new group starts from.'),
    standby: standby.optional().describe('The Redis that a new group follows until it is promoted.'),
    settings: agentSettings.optional().describe("The agent's settings."),
    hooks: hooks.optional().describe("Commands that the agent runs at points in a member's life."),
    proxy: proxy.optional().describe('The Service <name>-proxy, whose clients need know nothing of failovers.'),
    extraEnv: variables.optional().describe('Variables for the agent, its hooks and the proxy.'),
    extraVolumes: podParts.optional().describe('More volumes for each pod.'),
    extraVolumeMounts: podParts.optional().describe('Mounts for every container.'),
    livenessProbe: probe(10, 5, 6).describe('Asks whether the agent runs.'),
    readinessProbe: probe(2, 2, 3).describe('Asks whether the member is the primary or an attached voter.'),
    terminationGracePeriodSeconds: z.int32().min(1).default(60).describe('The time to hand over, save and stop.'),
    podLabels: podLabels.optional().describe("Added to each member's pod."),
    podAnnotations: stringMap.optional().describe("Added to each member's pod."),
    nodeSelector: stringMap.optional().describe(AS_IN_POD),
    tolerations: podParts.optional().describe(AS_IN_POD),
    affinity: podPart.optional().describe('Without it, members prefer different nodes and zones.'),
    topologySpreadConstraints: podParts.optional().describe(AS_IN_POD),
    priorityClassName: objectName.optional().describe(AS_IN_POD),
    podSecurityContext: podPart
      .default({
        runAsNonRoot: true,
        runAsUser: 999,
        runAsGroup: 999,
        fsGroup: 999,
        fsGroupChangePolicy: 'OnRootMismatch',
        seccompProfile: { type: 'RuntimeDefault' },
      })
      .describe('For each pod. It replaces the default as a whole.'),
    securityContext: podPart
      .default({
        allowPrivilegeEscalation: false,
        readOnlyRootFilesystem: true,
        capabilities: { drop: ['ALL'] },
      })
      .describe('For each container. It replaces the default as a whole.'),
    serviceAccount: z
      .object({ annotations: stringMap.optional() })
      .optional()
      .describe("The members' account, as for a cloud's workload identity."),
    podDisruptionBudget: z
      .object({ enabled: z.boolean().default(true) })
      .prefault({})
      .describe('Lets evictions take one member, and one copy of the proxy, at a time.'),
    networkPolicy: z
      .object({
        enabled: z.boolean().default(false),
        clients: podParts
          .default([{ podSelector: {} }])
          .describe('Who may reach Redis, the proxy and the Sentinel port.'),
        monitors: podParts.optional().describe('Who may reach the HTTP port.'),
      })
      .optional()
      .describe('Confines who may reach the members and the proxy.'),
  })
  .meta(crossFieldRules);

export type RedisGroupSpec = z.infer<typeof specSchema>;

export type ProxySpec = z.infer<typeof proxy>;

/** A group's name and spec, with the agent's image filled in. */
export interface DesiredGroup {
  readonly name: string;
  readonly namespace: string;
  readonly spec: RedisGroupSpec & { readonly image: string };
}

export function redisImageOf({ spec }: DesiredGroup): string {
  return spec.mode === 'sidecar' ? spec.redis.image : spec.image;
}
