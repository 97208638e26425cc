/** The kinds of setting that are commands. */
import { isMapping } from './config-file.ts';
import { schemaOf } from './kinds.ts';
import { normalizeKey, nearest } from './nearest.ts';
import { BadValue, type JsonSchema, type ValueKind, type Setting, type SettingTable, type Values } from './setting.ts';

/** A string is run by a shell. A list is a program and its arguments. */
export type CommandLine = string | readonly string[];

const MAX_NAMES = 100;
const NAME = /^[A-Za-z0-9][\w-]{0,62}$/;

const COMMAND_LINE: JsonSchema = {
  description: 'Text for a shell, or a list of a program and its arguments.',
  anyOf: [
    { type: 'string' },
    { type: 'array', minItems: 1, items: { anyOf: [{ type: 'string' }, { type: 'number' }] } },
  ],
};

/** A flag or a variable gives a list or an object as JSON. Other text stays text: `[ -f x ]` and `{ a; b; }` are shell. */
export function parseIfJson(raw: unknown): unknown {
  if (typeof raw !== 'string' || !/^\s*[[{]/.test(raw)) return raw;
  try {
    return JSON.parse(raw, (_key, value: unknown) => (typeof value === 'number' ? String(value) : value));
  } catch {
    return raw;
  }
}

function commandLine(raw: unknown): CommandLine {
  const isText = (word: unknown): word is string => typeof word === 'string' && !word.includes('\0');
  if (isText(raw) && raw.trim()) return raw;
  if (Array.isArray(raw) && raw.every(isText) && raw[0]) return raw;
  throw new BadValue('a command: text for a shell, or a list of a program and its arguments');
}

/** Runs `parse`, and adds to its error which part of the value was wrong. */
export function parsePart<T>(part: string, parse: () => T): T {
  try {
    return parse();
  } catch (error) {
    throw error instanceof BadValue ? new BadValue(`for ${part} ${error.expected}`) : error;
  }
}

/**
 * A command alone, or an object of `command` and these options. A `${VAR}` in the command is not expanded until the
 * command runs, since only then do the role and the epoch have values.
 */
export function commandKind<T extends SettingTable>(
  options: T,
): ValueKind<Values<T> & { readonly command: CommandLine }> {
  const keys = ['command', ...Object.values(options).map(({ key }) => key)];
  const properties = Object.fromEntries(Object.values(options).map((option) => [option.key, schemaOf(option)]));
  const object = { type: 'object', required: ['command'], additionalProperties: false };
  return {
    name: 'command',
    schema: { anyOf: [COMMAND_LINE, { ...object, properties: { command: COMMAND_LINE, ...properties } }] },
    parse(raw, expand) {
      const value = parseIfJson(raw);
      const given = new Map<string, unknown>();
      for (const [name, item] of Object.entries(isMapping(value) ? value : { command: value })) {
        const key = keys.find((known) => normalizeKey(known) === normalizeKey(name));
        if (!key) throw new BadValue(`"${nearest(name, keys)}" or another known key, not "${name.slice(0, 60)}"`);
        given.set(key, item);
      }
      const read = ({ key, kind, default: fallback }: Setting): unknown => {
        const text = given.get(key) ?? fallback;
        return text === undefined ? undefined : parsePart(`its ${key}`, () => kind.parse(text, expand));
      };
      const values = Object.fromEntries(Object.entries(options).map(([field, option]) => [field, read(option)]));
      return { command: commandLine(given.get('command')), ...(values as Values<T>) };
    },
  };
}

/** A map of commands, under names that the user chooses. */
export function byName<T>(item: ValueKind<T>): ValueKind<Readonly<Record<string, T>>> {
  return {
    name: 'commands',
    schema: { type: 'object', additionalProperties: item.schema },
    parse(raw, expand) {
      const value = parseIfJson(raw);
      if (!isMapping(value)) throw new BadValue('a name for each command, as in {"cleanup": "rm -f /tmp/old"}');
      const entries = Object.entries(value);
      if (entries.length > MAX_NAMES) throw new BadValue(`at most ${MAX_NAMES} of them`);
      const seen = new Set<string>();
      for (const [name] of entries) {
        const shown = JSON.stringify(name.slice(0, 64));
        if (!NAME.test(name)) throw new BadValue(`names of up to 63 letters, digits, _ and -, not ${shown}`);
        if (seen.has(normalizeKey(name)))
          throw new BadValue(`names that differ in more than case, _ and -, unlike ${shown}`);
        seen.add(normalizeKey(name));
      }
      return Object.fromEntries(
        entries.map(([name, each]) => [name, parsePart(`"${name}"`, () => item.parse(each, expand))]),
      );
    },
  };
}
