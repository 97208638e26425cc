import * as z from 'zod';
import { recordSchema } from '../../adapters/formats/record.ts';

const MOST_ITEMS = 100;
const text = z.string();
const listOf = (item: z.ZodType): z.ZodType => z.array(item).max(MOST_ITEMS);
const figure = z.number().nullish();

const shape = z.object({
  role: text,
  reason: text,
  troubles: listOf(z.object({ code: text, reason: text, remedy: text })),
  members: listOf(z.object({ name: text, server: text.nullish(), lagBytes: figure })),
  lag: z.object({ bytes: z.number() }).nullable(),
  record: recordSchema.nullable(),
  redisSettings: z.object({ pending: listOf(text), refused: listOf(z.object({ name: text, reason: text })) }).nullish(),
  backup: z.object({ lastSnapshotMs: figure, streamedUntilMs: figure }).nullish(),
});

/** Whether another member's `/status` has what the page shows, and little enough of it. Anything may answer at an address. */
export function isFitToShow(answer: unknown): boolean {
  return shape.safeParse(answer).success;
}
