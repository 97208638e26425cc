/** The settings as a person would write them, for `config show`. */
import { isMapping } from './config-file.ts';
import { hookSettings } from './sections/hooks.ts';
import { formatDuration } from './kinds.ts';
import { fields, type Settings } from './schema.ts';
import { maskSecrets } from './credentials/mask-secrets.ts';
import type { Table } from './setting.ts';

export interface ShownSetting {
  readonly key: string;
  /** Null when it is not set. */
  readonly value: unknown;
  /** A flag, a variable, a line of a file, or `default`. */
  readonly source: string;
}

/** `user:password@` and `?token=` in an address. */
const CREDENTIALS = /(?<=:\/\/)[^\s/@]+(?=@)|(?<=[?&](?:token|password|secret)=)[^\s&]+/gi;

function written(field: string, value: unknown, settings: Settings): unknown {
  if (typeof value === 'number') return field.endsWith('Ms') ? formatDuration(value) : value;
  if (typeof value === 'string') return maskSecrets(value, settings).replace(CREDENTIALS, '***');
  if (Array.isArray(value)) return value.map((item: unknown) => written(field, item, settings));
  if (!isMapping(value)) return value ?? null;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(
    entries.map(([name, item]) => [
      typeof item === 'number' ? name.replace(/Ms$/, '') : name,
      written(name, item, settings),
    ]),
  );
}

export function showSettings(settings: Settings): ShownSetting[] {
  const show = (table: Table, values: object): ShownSetting[] =>
    Object.entries(table).map(([field, { key, secret }]) => {
      const value: unknown = Reflect.get(values, field);
      return {
        key,
        value: secret ? (value ? '***' : null) : written(field, value, settings),
        source: settings.sources[key]?.where ?? 'default',
      };
    });
  return [...show(fields, settings), ...show(hookSettings, settings.hooks)];
}
