import * as z from 'zod';
import type { ApiReply } from '../api-client/connections.ts';

/** The instances of a service, as /v1/health/service gives them. */
export const healthSchema = z.array(
  z.object({
    Node: z.object({ Node: z.string(), Address: z.string() }),
    Service: z.object({
      ID: z.string(),
      Address: z.string(),
      Port: z.number().default(0),
      Tags: z.array(z.string()).nullish(),
      Meta: z.record(z.string(), z.string()).nullish(),
    }),
    Checks: z.array(z.object({ CheckID: z.string(), Status: z.string() })),
  }),
);

/** The index from which a blocking query waits for the next change. 0 if the reply has none. */
export function consulIndexOf(reply: ApiReply): number {
  return Number(reply.headers['x-consul-index']) || 0;
}
