/** `spec.settings` and `spec.redis.settings`, made from the agent's own tables of settings. */
import * as z from 'zod';
import { NAME, REFUSED, VALUE } from '../../config/group-setting-rules.ts';
import { fields } from '../../config/schema.ts';
import type { Setting } from '../../config/setting.ts';
import { celPattern, validations, type ValidationRule } from './validations.ts';

export const intOrString = z.union([z.int(), z.string()]);

/** The operator sets these itself, or from other fields of the spec. */
const NOT_OFFERED = [
  /^(store|group|namespace|name|peers|bootstrapExpect|priority|dataDir|watchConfig|discovery|advertise|bind|sentinelDomain)$/,
  /^(users|usersFile|memoryLimit|maxmemoryPercent|restartFile)$/,
  /Port$|[rR]edisPasswordFile$|^(backup|standby|proxy|restore(?!Fallback)|tls(?!ServerName))/,
];

function schemaOf({ kind }: Setting): z.ZodType {
  const { anyOf, pattern: text, enum: choices } = kind.schema ?? {};
  if (kind.name === 'boolean') return z.boolean();
  if (kind.name === 'commands') return z.record(z.string(), z.unknown());
  if (kind.name === 'duration') return z.string().regex(new RegExp(String(text)));
  if (Array.isArray(choices)) return z.enum(choices);
  if (kind.name !== 'number') return z.string();
  const [{ minimum, maximum }] = anyOf as [{ minimum: number; maximum: number }];
  return z.int().min(minimum).max(maximum);
}

/** The field of a spec that stands for one of the agent's settings. */
export function fieldFor(setting: Setting): z.ZodOptional {
  const usual = setting.derived ?? setting.default;
  return schemaOf(setting)
    .describe(usual ? `${setting.help} Default: ${usual}.` : setting.help)
    .optional();
}

const offered = Object.values(fields).filter(({ key, secret }) => !secret && !NOT_OFFERED.some((set) => set.test(key)));

export const agentSettings = z.object(Object.fromEntries(offered.map((setting) => [setting.key, fieldFor(setting)])));

const databasesIn = (map: string): string => `('databases' in ${map} ? int(${map}['databases']) : 16)`;

export const redisSettings = z.record(z.string(), intOrString.meta({ maxLength: 512, pattern: VALUE.source })).meta({
  maxProperties: 64,
  ...validations(
    [
      `self.all(name, name.matches(${celPattern(NAME)}) && !name.contains('slave'))`,
      'Names are in lower case, and say replica for slave.',
    ],
    ...REFUSED.map(([names, because]): ValidationRule => [
      `self.all(name, !name.matches(${celPattern(names)}))`,
      `One of these cannot be set for a group: ${because}.`,
      `self.filter(name, name.matches(${celPattern(names)}))[0] + ${JSON.stringify(` cannot be set for a group: ${because}.`)}`,
    ]),
    [
      `${databasesIn('self')} >= ${databasesIn('oldSelf')}`,
      'databases can only be raised, since Redis cannot load keys from a database that it lacks.',
    ],
  ),
});
