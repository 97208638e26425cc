/** What the commands' definitions share. */
import { InvalidArgumentError, Option } from 'commander';
import { describeError } from '../base/errors.ts';
import type { Flags } from '../config/flags.ts';
import { duration } from '../config/kinds.ts';
import { loadSettings } from '../config/load.ts';
import type { Settings } from '../config/schema.ts';
import type { ValueKind } from '../config/setting.ts';

export const STORE_KEYS = ['store', 'group', 'namespace'];

export type TimedFlags = Flags & { timeout: number };

/** Defines a flag that is not a setting, but whose value is parsed like a setting of that kind. */
export function option<T>(flags: string, description: string, kind: ValueKind<T>, initial?: string): Option {
  const parse = (text: string): T => {
    try {
      return kind.parse(text, String);
    } catch (error) {
      throw new InvalidArgumentError(describeError(error));
    }
  };
  const made = new Option(flags, description).argParser(parse);
  return initial === undefined ? made : made.default(parse(initial), initial);
}

export function timeoutOption(help: string, fallback: string): Option {
  return option('--timeout <duration>', help, duration(), fallback);
}

export function settingsOf(flags: Flags): Settings {
  return loadSettings(flags, process.env);
}
