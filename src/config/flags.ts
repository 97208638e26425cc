import { Option, type Command } from 'commander';
import { sections } from './schema.ts';
import type { Setting } from './setting.ts';

/** Commander's parsed options. The loader ignores options that are not settings. */
export type Flags = Readonly<Record<string, unknown>>;

export const CONFIG_VARIABLE = 'AUTOPILOT_CONFIG';

function optionsOf(setting: Setting): Option[] {
  const shownDefault = setting.derived ?? setting.default;
  // Defaults and variables are not given to commander, so that the loader can tell where each value came from.
  const help = `${setting.help} (${setting.variable}${shownDefault ? `; default: ${shownDefault}` : ''})`;
  if (setting.secret) return [];
  if (setting.kind.name !== 'boolean') return [new Option(`--${setting.flag} <${setting.kind.name}>`, help)];
  return [new Option(`--${setting.flag}`, help), new Option(`--no-${setting.flag}`).hideHelp()];
}

/**
 * Adds a flag for each setting. If `shown` lists file keys, the help shows only their flags. The other flags are still
 * accepted, so that one set of flags fits all commands.
 */
export function addSettingFlags(command: Command, shown?: readonly string[]): Command {
  command.option('-c, --config <path>', `YAML or JSON file of settings. (${CONFIG_VARIABLE})`);
  for (const [heading, table] of Object.entries(sections)) {
    for (const setting of Object.values(table)) {
      for (const option of optionsOf(setting)) {
        if (shown && !shown.includes(setting.key)) option.hideHelp();
        command.addOption(shown ? option : option.helpGroup(`${heading}:`));
      }
    }
  }
  return command;
}

export function flagValue(flags: Flags, setting: Setting): string | undefined {
  const value = setting.secret ? undefined : flags[new Option(`--${setting.flag}`).attributeName()];
  return value === undefined ? undefined : String(value);
}
