import * as z from 'zod';
import { UserError } from '../../base/errors.ts';
import { STATE_FORMAT, type SavedState } from '../../core/model/saved-state.ts';
import { isTooDeep, TOO_DEEP } from './depth.ts';
import { recordSchema } from './record.ts';

const count = z.number().int().nonnegative();
const position = z.looseObject({ epoch: count, offset: count });

const stateSchema = z.looseObject({
  format: z.literal(STATE_FORMAT),
  name: z.string().min(1),
  record: recordSchema.nullable(),
  data: z
    .looseObject({
      groupId: z.string(),
      lineage: z.array(z.looseObject({ replId: z.string(), epoch: count, firstOffset: count })),
      runId: z.string(),
      position,
      keys: count,
      cleanStop: z.boolean(),
      appendOnly: z.boolean().optional(),
      skippedWrites: count.optional(),
      loadedSnapshot: z.looseObject({ atMs: z.number(), keys: count, offset: count }).optional(),
      flaw: z.looseObject({ since: position, until: position.optional(), why: z.string() }).optional(),
    })
    .nullable(),
});

function damaged(where: string, cause: string): UserError {
  return new UserError(
    `The state file ${where} is damaged: ${cause}.`,
    'Put back a good copy, or move it away. Without it, keys in this Redis may count as from outside the group.',
  );
}

export function parseState(text: string, where: string): SavedState {
  let json: unknown;
  try {
    json = JSON.parse(text.replace(/^\uFEFF/, ''));
  } catch {
    throw damaged(where, 'it is not JSON');
  }
  if (isTooDeep(json)) throw damaged(where, TOO_DEEP);
  const format = z.object({ format: z.number() }).safeParse(json).data?.format ?? STATE_FORMAT;
  if (format > STATE_FORMAT) {
    throw new UserError(
      `The state file ${where} has format ${format}, newer than this agent's ${STATE_FORMAT}.`,
      'Run the version of redis-autopilot that wrote it, or a later one.',
    );
  }
  const result = stateSchema.safeParse(json);
  if (result.success) return result.data;
  const [issue] = result.error.issues;
  throw damaged(where, `${issue?.path.join('.') || 'its content'} does not fit (${issue?.message})`);
}

export function serializeState(state: SavedState): string {
  return `${JSON.stringify(state, null, 2)}\n`;
}
