import * as z from 'zod';
import { ROLE_LABEL } from './labels.ts';
import { metadataSchema } from './schemas.ts';

export const serviceSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({
    selector: z.record(z.string(), z.string()).default({}),
    publishNotReadyAddresses: z.boolean().default(false),
    ipFamilies: z.array(z.string()).default(['IPv4', 'IPv6']),
    ports: z.array(z.object({ name: z.string().default(''), appProtocol: z.string().optional() })).default([]),
  }),
});

export type PrimaryServiceObject = z.infer<typeof serviceSchema>;

export const PRIMARY_SERVICE_REMEDY = `Give that Service one port named redis, and either no selector or one with ${ROLE_LABEL}=primary.`;

export const PRIMARY_SERVICE_OPT_OUT =
  "A group whose clients use only the proxy or the Sentinel port needs no such Service. AUTOPILOT_DISCOVERY=false silences this, but also stops the Events of failovers, and the pods' labels and annotations, which the replicas' Service and the operator go by.";

export function primaryServiceName(group: string): string {
  return `${group}-primary`;
}

/** How the Service follows the primary. Null if its selector chooses pods whatever their role. */
export function routingOf({ spec: { selector } }: PrimaryServiceObject): 'endpointSlice' | 'label' | null {
  if (Object.keys(selector).length === 0) return 'endpointSlice';
  return selector[ROLE_LABEL] === 'primary' ? 'label' : null;
}
