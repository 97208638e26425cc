/** The parts of Kubernetes objects that the monkey reads. */
import * as z from 'zod';

const texts = z.record(z.string(), z.string()).default({});
const keyRef = z.object({ name: z.string(), key: z.string() }).optional();
const items = z.array(z.object({ key: z.string(), path: z.string() })).optional();

const containerSchema = z.object({
  args: z.array(z.string()).default([]),
  env: z
    .array(
      z.object({
        name: z.string(),
        value: z.string().optional(),
        valueFrom: z.object({ secretKeyRef: keyRef, configMapKeyRef: keyRef }).optional(),
      }),
    )
    .default([]),
  volumeMounts: z
    .array(z.object({ name: z.string(), mountPath: z.string(), subPath: z.string().default('') }))
    .default([]),
});

const podSchema = z.object({
  metadata: z.object({
    name: z.string(),
    uid: z.string(),
    labels: texts,
    deletionTimestamp: z.string().optional(),
    ownerReferences: z.array(z.object({ kind: z.string(), name: z.string() })).default([]),
  }),
  spec: z.object({
    containers: z.array(containerSchema),
    volumes: z
      .array(
        z.object({
          name: z.string(),
          secret: z.object({ secretName: z.string(), items }).optional(),
          configMap: z.object({ name: z.string(), items }).optional(),
        }),
      )
      .default([]),
  }),
  status: z.object({ conditions: z.array(z.object({ type: z.string(), status: z.string() })).default([]) }),
});

export const podListSchema = z.object({ items: z.array(podSchema) });

export const statefulSetSchema = z.object({
  metadata: z.object({ name: z.string(), generation: z.number() }),
  spec: z.object({ replicas: z.number() }),
  status: z.object({ observedGeneration: z.number().optional(), updateRevision: z.string().optional() }),
});

/** A Secret or a ConfigMap. */
export const dataSchema = z.object({ data: texts });

export type Container = z.infer<typeof containerSchema>;
export type Pod = z.infer<typeof podSchema>;
export type StatefulSet = z.infer<typeof statefulSetSchema>;

export function statefulSetOf(pod: Pod): string | undefined {
  return pod.metadata.ownerReferences.find(({ kind }) => kind === 'StatefulSet')?.name;
}

export function agentOf({ spec }: Pod): Container | undefined {
  const isSetUp = ({ env }: Container): boolean => env.some(({ name }) => name.startsWith('AUTOPILOT_'));
  return spec.containers.find(({ args }) => args[0] === 'run') ?? spec.containers.find(isSetUp);
}
