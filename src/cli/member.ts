/** Commands for the agent on this host. */
import { sendLocalCommand } from '../client/local-commands.ts';
import { keptOldSettings } from '../agent/reload.ts';
import type { Settings } from '../config/schema.ts';

/** `load` may fail on the very file that is to be reloaded. */
export async function reload(load: () => Settings): Promise<void> {
  let dataDir: string;
  try {
    ({ dataDir } = load());
  } catch (error) {
    throw keptOldSettings(error);
  }
  const { changed, needRestart } = await sendLocalCommand(dataDir, { kind: 'reload' });
  if (changed.length > 0) console.log(`Reloaded. Now in force: ${changed.join(', ')}.`);
  else console.log(needRestart.length > 0 ? 'Reloaded.' : 'Reloaded. Nothing has changed.');
  if (needRestart.length > 0) console.log(`Not in force until the agent is restarted: ${needRestart.join(', ')}.`);
}

export async function maintenance({ dataDir }: Settings, on: boolean, timeoutMs: number): Promise<void> {
  const { name, changed, primary } = await sendLocalCommand(dataDir, { kind: 'maintenance', on, timeoutMs });
  if (primary !== null) console.log(`${primary} is the primary now.`);
  if (!on) console.log(changed ? `${name} is back from maintenance.` : `${name} was not in maintenance.`);
  else console.log(`${name} is in maintenance${changed ? '' : ' already'}, until \`redis-autopilot maintenance off\`.`);
}
