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

export const statusSchema = z
  .object({
    observedGeneration: z.int(),
    conditions: z.array(condition).meta({ 'x-kubernetes-list-type': 'map', 'x-kubernetes-list-map-keys': ['type'] }),
    primary: z.string(),
    replicas: z.int32().describe('Members that have a pod.'),
    readyReplicas: z.int32().describe('The primary and the voters that are ready.'),
    selector: z.string(),
    version: z.string().describe('What the primary runs, such as Redis 8.8.0.'),
    dataVersion: z.string().describe('The newest server that has written to a volume. A new image must read its data.'),
    lastBackupTime: time.describe('The newest scheduled snapshot.'),
    image: z.string().describe("The agent's image that was last taken up."),
    redisImage: z.string().describe("Redis's image that was last taken up."),
    operatorVersion: z.string().describe('An operator older than this leaves the group alone until its spec changes.'),
  })
  .partial();

export type RedisGroupStatus = z.infer<typeof statusSchema>;

export interface RedisGroup extends LiveObject {
  readonly spec?: unknown;
  readonly status?: RedisGroupStatus;
}
