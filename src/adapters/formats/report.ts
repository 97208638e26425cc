import * as z from 'zod';
import { REPORT_FORMAT, type Report } from '../../core/model/report.ts';
import { isTooDeep, TOO_DEEP } from './depth.ts';
import { recordSchema } from './record.ts';

const count = z.number().int().nonnegative();
const position = z.object({ epoch: count, offset: count });

// The schema is compiled, since every heartbeat is checked against it.
const reportSchema = z.compile(
  z.looseObject({
    format: z.literal(REPORT_FORMAT),
    groupId: z.string(),
    name: z.string(),
    incarnation: z.string(),
    stamp: z.tuple([count, count, count, count]),
    relay: z.object({ record: recordSchema, version: z.string().nullable() }).nullable(),
    priority: z.number(),
    unfit: z.string().nullable(),
    stopping: z.boolean(),
    readable: z.boolean().optional(),
    redis: z
      .looseObject({
        runId: z.string(),
        loading: z.boolean(),
        linked: z.boolean(),
        lagBytes: z.number().nullable(),
        announced: z.boolean().optional(),
        server: z.string().optional(),
        diverged: z.boolean().optional(),
        replId: z.string(),
        holding: z.object({ kind: z.enum(['proven', 'hinted', 'blank', 'foreign']), position, keys: count }),
      })
      .nullable(),
    lockedOut: z.string().optional(),
    wantsPortCheck: z.boolean().optional(),
    portsOpen: z.record(z.string(), z.boolean()).optional(),
    heartbeat: z
      .looseObject({
        sentAtMs: z.number(),
        leased: z.boolean(),
        writable: z.boolean(),
        handingOver: z.boolean().optional(),
        lineage: z.object({ replId: z.string(), epoch: count, firstOffset: count }),
        admitted: z.array(z.string()),
        awaits: count.nullable(),
        fullSyncs: count.optional(),
      })
      .nullable(),
    promise: z.object({ incarnation: z.string(), sentAtMs: z.number() }).nullable(),
    suspects: z.boolean(),
    sealed: z.boolean(),
    released: z.boolean(),
    restoring: z.boolean().optional(),
    testimony: z.object({ runId: z.string(), reached: position }).nullable(),
  }),
);

/** Validates what a peer sent. Unknown fields from a later release are accepted, but a later format is not. */
export function parseReport(value: unknown): Report {
  const result = reportSchema.safeParse(value);
  if (result.data?.relay && isTooDeep(result.data.relay.record)) throw new Error(`its record is damaged: ${TOO_DEEP}`);
  if (result.success) return fromWire(result.data);
  const [issue] = result.error.issues;
  if (issue?.path[0] === 'format') throw new Error(`its report is not of format ${REPORT_FORMAT}; upgrade this agent`);
  throw new Error(`its report is malformed at "${issue?.path.join('.')}": ${issue?.message}`);
}

/** The report as it is sent. Format 1 calls `dataState` "holding", and `finalOffset` "testimony". */
export function serializeReport({ redis, finalOffset, ...report }: Report): object {
  if (!redis) return { ...report, redis, testimony: finalOffset };
  const { dataState, ...rest } = redis;
  return { ...report, redis: { ...rest, holding: dataState }, testimony: finalOffset };
}

function fromWire({ redis, testimony, ...report }: z.infer<typeof reportSchema>): Report {
  if (!redis) return { ...report, redis, finalOffset: testimony };
  const { holding, ...rest } = redis;
  return { ...report, redis: { ...rest, dataState: holding }, finalOffset: testimony };
}
