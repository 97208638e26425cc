/** What a setting is. Its file key, flag and variable all come from one definition. */

/** A value that does not fit. The loader adds the setting's name and where the value came from. */
export class BadValue extends Error {
  constructor(readonly expected: string) {
    super(`Expected ${expected}.`);
  }
}

export type JsonSchema = Readonly<Record<string, unknown>>;

/** How one kind of value is written and read. */
export interface ValueKind<T> {
  /** The placeholder for the value in help text, as in `--max-lag <duration>`. */
  readonly name: string;
  /** The value's JSON Schema, for editors and for the RedisGroup's definition. The default is text. */
  readonly schema?: JsonSchema;
  /** `raw` is text, or lists and maps of text. `expand` fills in a file's `${VAR}`. Throws BadValue. */
  parse(raw: unknown, expand: (text: string) => string): T;
}

export interface Setting<T = unknown> {
  /** The key in the config file. A dot leads into a section, as in `hooks.onChange`. */
  readonly key: string;
  /** The flag's name, without the leading `--`. */
  readonly flag: string;
  readonly variable: string;
  readonly kind: ValueKind<T>;
  readonly help: string;
  /** The default, as a user would write it. */
  readonly default: string | undefined;
  /** The default, in words, when it is worked out from something else. */
  readonly derived: string | undefined;
  /** A secret is never shown. It has no flag, since flags appear in the process list. */
  readonly secret: boolean;
  /** A live setting changes on a reload. Any other setting keeps its value until the agent is restarted. */
  readonly live: boolean;
}

interface SettingOptions {
  readonly flag?: string;
  readonly variable?: string;
  readonly derived?: string;
  readonly secret?: boolean;
  readonly live?: boolean;
}

export function setting<T>(
  key: string,
  kind: ValueKind<T>,
  help: string,
  more: SettingOptions & { default: string },
): Setting<T>;
export function setting<T>(
  key: string,
  kind: ValueKind<T>,
  help: string,
  more?: SettingOptions,
): Setting<T | undefined>;
export function setting<T>(
  key: string,
  kind: ValueKind<T>,
  help: string,
  more: SettingOptions & { default?: string } = {},
): Setting<T | undefined> {
  const flag = more.flag ?? key.replace(/\.|(?=[A-Z])/g, '-').toLowerCase();
  const variable = more.variable ?? `AUTOPILOT_${flag.replaceAll('-', '_').toUpperCase()}`;
  const { derived, secret = false, live = false } = more;
  return { key, flag, variable, kind, help, default: more.default, derived, secret, live };
}

/** Settings by the name of the field that each fills. */
export type SettingTable = Readonly<Record<string, Setting>>;

export type Values<T extends SettingTable> = {
  readonly [Field in keyof T]: T[Field] extends Setting<infer V> ? V : never;
};

/** Where a value came from. `where` is fit for a message: `--group`, `AUTOPILOT_GROUP`, `app.yaml line 3`. */
export interface SettingSource {
  readonly kind: 'flag' | 'variable' | 'file' | 'redis' | 'default';
  readonly where: string;
}

export type Environment = Readonly<Record<string, string | undefined>>;
