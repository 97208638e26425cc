import { isDeepStrictEqual } from 'node:util';
import { checkJobs, checkTimings } from './checks.ts';
import { hookSettings } from './sections/hooks.ts';
import { fields, type Settings } from './schema.ts';
import type { Table } from './setting.ts';

export interface Merged {
  readonly settings: Settings;
  /** File keys. */
  readonly changed: readonly string[];
  readonly needRestart: readonly string[];
}

/** Also true of one that has no source of its own, since it is then another's value or none. */
function isInFile({ sources }: Settings, key: string): boolean {
  return sources[key]?.where === sources[`${key}File`]?.where;
}

/** What is in force after a reload: the live settings of `wanted`, and the rest as they were. */
export function mergeSettings(present: Settings, wanted: Settings): Merged {
  const sources = { ...present.sources };
  const changed: string[] = [];
  const needRestart: string[] = [];
  const followed: string[] = [];

  const merge = <T extends object>(table: Table, old: T, fresh: T): T => {
    const merged = { ...old };
    for (const [field, { key, live, secret }] of Object.entries(table)) {
      const value: unknown = Reflect.get(fresh, field);
      const differs = !isDeepStrictEqual(Reflect.get(old, field), value);
      // The agent follows a secret's file by itself.
      if (secret && isInFile(present, key) && isInFile(wanted, key)) {
        followed.push(key);
        continue;
      }
      if (differs) (live ? changed : needRestart).push(key);
      if (differs && !live) continue;
      Reflect.set(merged, field, value);
      const source = wanted.sources[key];
      if (source) sources[key] = source;
      else delete sources[key];
    }
    return merged;
  };

  const values = merge(fields, present, wanted);
  const settings = { ...values, hooks: merge(hookSettings, present.hooks, wanted.hooks), sources };
  // The line that names a secret's file may have moved, and it is the secret's source too.
  for (const key of followed) {
    const source = sources[`${key}File`];
    if (source) sources[key] = source;
  }
  // New values must also fit the old ones that stay.
  checkTimings(settings);
  checkJobs(settings);
  return { settings, changed, needRestart };
}
