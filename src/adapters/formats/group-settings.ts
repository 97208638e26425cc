/** The record's fields for group-wide settings and rolling restarts. The core preserves them, and never reads them. */
import * as z from 'zod';
import { UserError } from '../../base/errors.ts';
import type { GroupRecord } from '../../core/model/record.ts';

const FORMAT = 1;

const settingsSchema = z.looseObject({
  format: z.literal(FORMAT),
  /** Rises with every change of `values`. */
  revision: z.int().nonnegative(),
  values: z.record(z.string(), z.string()),
  /**
   * A change for one member to try on its Redis. The member answers in `verdict`, and `values` changes only if that
   * holds no refusal.
   */
  proposal: z.looseObject({ id: z.string(), name: z.string(), value: z.string().nullable() }).nullable(),
  verdict: z.looseObject({ id: z.string(), by: z.string(), refusal: z.string().nullable() }).nullable(),
});

/** An order to restart a member's Redis. It names one process by its run id, so it cannot be carried out twice. */
const restartSchema = z.looseObject({
  format: z.literal(FORMAT),
  member: z.string(),
  runId: z.string(),
  refusal: z.string().nullable(),
});

export type SharedSettings = z.infer<typeof settingsSchema>;
export type SettingProposal = NonNullable<SharedSettings['proposal']>;
export type RestartOrder = z.infer<typeof restartSchema>;

/** How far one member has applied the group's settings, as its `/status` reports. */
export interface SettingsProgress {
  readonly revision: number;
  /** The settings that take effect only when Redis restarts. */
  readonly pending: readonly string[];
  readonly refused: readonly { readonly name: string; readonly reason: string }[];
}

function fieldOf<T>(record: GroupRecord, field: string, schema: z.ZodType<T>): T | null {
  const raw: unknown = Reflect.get(record, field);
  const parsed = schema.nullish().safeParse(raw);
  if (parsed.success) return parsed.data ?? null;
  if (z.object({ format: z.int().gt(FORMAT) }).safeParse(raw).success) {
    throw new UserError(
      `The record's ${field} field is from a newer release.`,
      'Upgrade redis-autopilot here to the release that the rest of the group runs.',
    );
  }
  throw new UserError(`The record's ${field} field is damaged.`, 'Mend or remove that field in the store.');
}

export function sharedSettingsOf(record: GroupRecord): SharedSettings {
  const none: SharedSettings = { format: FORMAT, revision: 0, values: {}, proposal: null, verdict: null };
  return fieldOf(record, 'redisSettings', settingsSchema) ?? none;
}

export function restartOrderOf(record: GroupRecord): RestartOrder | null {
  return fieldOf(record, 'restart', restartSchema);
}

export function restartOrder(member: string, runId: string): RestartOrder {
  return { format: FORMAT, member, runId, refusal: null };
}

/** The next revision, with one setting changed. A null value removes the setting. */
export function withValue(shared: SharedSettings, name: string, value: string | null): SharedSettings {
  const values = { ...shared.values };
  if (value === null) delete values[name];
  else values[name] = value;
  return { ...shared, revision: shared.revision + 1, values };
}
