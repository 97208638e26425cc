// The chart's values: the fields that it shares with the RedisGroup, and its own.
import * as z from 'zod';
import { DEFAULT_REDIS_IMAGE } from '../../src/operator/resource/images.ts';
import { auth } from '../../src/operator/resource/shared/access.ts';
import { redis } from '../../src/operator/resource/shared/data.ts';
import { sharedFields } from '../../src/operator/resource/shared/fields.ts';
import { image } from '../../src/operator/resource/shared/types.ts';

const anyMap = z.record(z.string(), z.unknown());

const valuesSchema = z.object({
  enabled: z
    .boolean()
    .optional()
    .describe("For a parent chart's `condition`. The chart itself only notes that it is set."),
  nameOverride: z.string().optional().describe('Names the group <release>-<this>. Default: <release>.'),
  fullnameOverride: z.string().optional().describe('Names the group. The name of an existing group cannot change.'),
  image: image.default('redis-autopilot:local').describe("The agent's image, as a full reference."),
  ...sharedFields,
  redis: redis
    .extend({
      image: image
        .optional()
        .describe(`For sidecar mode. Default: ${DEFAULT_REDIS_IMAGE}, but an upgrade keeps one that may be newer.`),
    })
    .describe("Redis's image, configuration and resources."),
  auth: auth
    .extend({ password: z.string().optional().describe('In place of a generated one, or of existingSecret.') })
    .describe(sharedFields.auth.description),
  settings: anyMap.optional().describe("The agent's configuration file, such as { failureTimeout: 1s, strict: true }."),
  extraDeploy: z
    .array(z.union([z.string(), anyMap]))
    .optional()
    .describe('More objects to install. Each is rendered as a template.'),
  tests: z.object({ enabled: z.boolean().default(true) }).describe('The pod of `helm test`.'),
});

/** As JSON Schema, with the marks of `copiedTo`. */
export const values = JSON.parse(JSON.stringify(z.toJSONSchema(valuesSchema, { io: 'input', target: 'draft-7' })));

/** These have keys, but values.yaml shows each on one line, and Helm does not fill in what a user has taken out. */
const WHOLE = /^(resources|.*Probe|hooks)$/;

/** Whether values.yaml lists a field's keys one by one. */
export function isSection(name, field) {
  return field.properties !== undefined && !WHOLE.test(name);
}

const EMPTY = { string: '', integer: 0, boolean: false, array: [], object: {} };

/** A field that has no default is written as an empty value, which stands for none. */
export function defaultOf(field) {
  const ofKeys = Object.entries(field.properties ?? {}).filter(([, each]) => each.default !== undefined);
  if (ofKeys.length > 0) return Object.fromEntries(ofKeys.map(([name, each]) => [name, each.default]));
  return field.default ?? EMPTY[field.type];
}
