import * as z from 'zod';

/** The label that ties an EndpointSlice to its Service. */
export const SERVICE_LABEL = 'kubernetes.io/service-name';

const stringMap = z.record(z.string(), z.string()).default({});

export const metadataSchema = z.object({
  name: z.string(),
  uid: z.string(),
  resourceVersion: z.string(),
  labels: stringMap,
  annotations: stringMap,
  ownerReferences: z.array(z.object({ uid: z.string() })).default([]),
});

export const sliceSchema = z.object({
  metadata: metadataSchema,
  addressType: z.string(),
  endpoints: z
    .array(
      z.object({
        addresses: z.array(z.string()),
        conditions: z.object({ ready: z.boolean().optional() }),
        targetRef: z.object({ uid: z.string().optional() }).optional(),
      }),
    )
    .nullish(),
  ports: z.array(z.object({ name: z.string().optional(), port: z.number().optional() })).nullish(),
});

export type EndpointSlice = z.infer<typeof sliceSchema>;
