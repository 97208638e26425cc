/** The settings as a person would write them, for `config show`. */
import { isMapping } from './config-file.ts';
import { hookSettings } from './sections/hooks.ts';
import { formatDuration } from './kinds.ts';
import { fields, type Settings } from './schema.ts';
import { maskSecrets } from './credentials/mask-secrets.ts';
import type { SettingTable } from './setting.ts';

export interface ShownSetting {
  readonly key: string;
  /** Null when the setting has no value. */
  readonly value: unknown;
  /** A flag, a variable, a line of a file, or `default`. */
  readonly source: string;
}

/** `user:password@` and `?token=` in an address. */
const CREDENTIALS = /(?<=:\/\/)[^\s/@]+(?=@)|(?<=[?&](?:token|password|secret)=)[^\s&]+/gi;

function displayValue(field: string, value: unknown, settings: Settings): unknown {
  if (typeof value === 'number') return field.endsWith('Ms') ? formatDuration(value) : value;
  if (typeof value === 'string') return maskSecrets(value, settings).replace(CREDENTIALS, '***');
  if (Array.isArray(value)) return value.map((item: unknown) => displayValue(field, item, settings));
  if (!isMapping(value)) return value ?? null;
  const entries = Object.entries(value).filter(([, item]) => item !== undefined);
  return Object.fromEntries(
    entries.map(([name, item]) => [
      typeof item === 'number' ? name.replace(/Ms$/, '') : name,
      displayValue(name, item, settings),
    ]),
  );
}

export function showSettings(settings: Settings): ShownSetting[] {
  const show = (table: SettingTable, values: object): ShownSetting[] =>
    Object.entries(table).map(([field, { key, secret }]) => {
      const value: unknown = Reflect.get(values, field);
      return {
        key,
        value: secret ? (value ? '***' : null) : displayValue(field, value, settings),
        source: settings.sources[key]?.where ?? 'default',
      };
    });
  return [...show(fields, settings), ...show(hookSettings, settings.hooks)];
}
