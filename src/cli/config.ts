/** `config check` and `config show`, which are about the agent's own settings. */
import { sendLocalCommand, NoAgent } from '../client/local-commands.ts';
import { keyringOf } from '../config/credentials/keyring.ts';
import type { Settings } from '../config/schema.ts';
import { showSettings } from '../config/show.ts';
import { planCommand } from '../adapters/redis-conf/plan.ts';
import { printable, table } from '../base/table.ts';

const WIDEST_VALUE = 48;

/** Loading the settings was most of the check. The check touches neither the store nor the data directory. */
export function check(settings: Settings, command: readonly string[]): void {
  // The keyring reads the certificates and the secrets' files.
  keyringOf(command.length > 0 ? planCommand(settings, command).settings : settings);
  for (const warning of settings.warnings) console.error(warning);
  if (settings.store === undefined) console.error('No store is set, and `run` needs one.');
  console.log(`The settings are valid${command.length > 0 ? ', and fit the Redis configuration' : ''}.`);
}

export async function show(given: Settings, json: boolean): Promise<void> {
  const inForce = await sendLocalCommand(given.dataDir, { kind: 'settings' }).catch((error: unknown) => {
    if (error instanceof NoAgent) return null;
    throw error;
  });
  const settings = inForce ?? showSettings(given);
  if (json) return console.log(JSON.stringify({ format: 1, running: inForce !== null, settings }, null, 2));

  const place = printable(given.dataDir);
  console.log(inForce ? `In force in the agent on ${place}:\n` : `No agent runs on ${place}. One would start with:\n`);
  const rows = settings.map(({ key, value, source }) => [key, textOf(value), source] as const);
  const isLong = ([, text]: (typeof rows)[number]): boolean => text.length > WIDEST_VALUE;
  const cells = rows.map((row) => [row[0], isLong(row) ? '(below)' : row[1], row[2]]);
  console.log(table(['SETTING', 'VALUE', 'SOURCE'], cells));
  for (const [key, text] of rows.filter(isLong)) console.log(`\n${key}: ${printable(text)}`);
}

function textOf(value: unknown): string {
  if (value === null) return '-';
  return typeof value === 'string' ? value : JSON.stringify(value);
}
