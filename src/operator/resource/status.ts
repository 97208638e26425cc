import * as z from 'zod';
import type { LiveObject } from '../cluster/objects.ts';

const time = z.string().meta({ format: 'date-time' });

const condition = z.object({
  type: z.string(),
  status: z.enum(['True', 'False', 'Unknown']),
  reason: z.string(),
  message: z.string(),
  observedGeneration: z.int().optional(),
  lastTransitionTime: time,
});

const member = z.object({
  name: z.string(),
  role: z.enum(['primary', 'replica', 'parked']),
  ready: z.boolean().describe('Its pod is ready, and it is the primary or a voter.'),
  lagSeconds: z.int().optional().describe('How far a ready replica is behind the primary, rounded down.'),
  version: z.string().optional(),
  lastOomKill: z
    .object({ container: z.string(), time })
    .optional()
    .describe('A container of its present pod last ended because it ran out of memory.'),
});

export const statusSchema = z
  .object({
    observedGeneration: z.int(),
    conditions: z.array(condition).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] }),
    primary: z.string(),
    epoch: z.int().describe('That of the last election. Events have been recorded for the elections up to it.'),
    members: z.array(member).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['name'] }),
    replicas: z.int32().describe('Members that have a pod.'),
    readyReplicas: z.int32().describe('The primary and the voters that are ready.'),
    selector: z.string(),
    version: z.string().describe('What the primary runs, such as Redis 8.8.0.'),
    dataVersion: z.string().describe('The newest server that has written to a volume. A new image must read its data.'),
    lastBackupTime: time.describe('The newest scheduled snapshot.'),
    passwordChangeTime: time.describe('When a member last took up a changed password.'),
    image: z.string().describe("The agent's image that was last taken up."),
    redisImage: z.string().describe("Redis's image that was last taken up."),
    operatorVersion: z.string().describe('An operator older than this leaves the group alone until its spec changes.'),
  })
  .partial();

export type RedisGroupStatus = z.infer<typeof statusSchema>;

export type RedisGroupMember = z.infer<typeof member>;

export type RedisGroupCondition = z.infer<typeof condition>;

export interface RedisGroup extends LiveObject {
  readonly spec?: unknown;
  readonly status?: RedisGroupStatus;
}
