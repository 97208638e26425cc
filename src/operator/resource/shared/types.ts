/** The types that several fields have. */
import * as z from 'zod';
import { intOrString } from '../settings.ts';
import { validations } from '../validations.ts';

export const image = z.string().max(512).regex(/^\S+$/);
export const objectName = z
  .string()
  .max(253)
  .regex(/^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$/);
export const secretKey = z.string().regex(/^\.?[\w-][\w.-]*$/);
export const stringMap = z.record(z.string(), z.string());

/** A part of one of Kubernetes's own objects. The API server validates it only when it gets that object. */
export const part = z.record(z.string(), z.unknown());
export const parts = z.array(part);

const quantities = z.record(z.string(), intOrString.meta({ pattern: '^[0-9.]+([KMGTPE]i|[mkMGTPE]|e[0-9]+)?$' }));
export const resources = z.object({
  requests: quantities.optional(),
  limits: quantities.optional(),
  claims: parts.optional(),
});

export const variables = z.array(
  z.object({ name: z.string(), value: z.string().optional(), valueFrom: part.optional() }),
);

export const labels = stringMap.meta({
  maxProperties: 64,
  ...validations([
    "self.all(key, !key.matches('^(redis-autopilot/|app.kubernetes.io/(name|instance|managed-by)$)'))",
    'The operator and the agent set app.kubernetes.io/name, instance and managed-by, and redis-autopilot/*.',
  ]),
});

/** For a Service that may be reached from outside the cluster: what is copied into its spec, and the rest. */
export const serviceSpecFields = {
  type: z.enum(['ClusterIP', 'NodePort', 'LoadBalancer']).optional().describe('Default: ClusterIP.'),
  externalTrafficPolicy: z.enum(['Cluster', 'Local']).optional(),
  loadBalancerClass: z.string().optional(),
  loadBalancerSourceRanges: z.array(z.string()).optional(),
};
export const otherServiceFields = {
  nodePort: z.int32().min(1).max(65_535).optional().describe('Default: one that Kubernetes picks.'),
  annotations: stringMap.optional(),
};
