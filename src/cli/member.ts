/** Commands for the agent on this host. */
import { UserError } from '../base/errors.ts';
import { sendLocalCommand, UNKNOWN_COMMAND } from '../client/local-commands.ts';
import { notReloadedError } from '../agent/reload.ts';
import type { Settings } from '../config/schema.ts';

/** `load` reads the same files as the agent will. If it fails, the error is worded as the agent's would be. */
export async function reload(load: () => Settings): Promise<void> {
  let dataDir: string;
  try {
    ({ dataDir } = load());
  } catch (error) {
    throw notReloadedError(error);
  }
  const { changed, needRestart } = await sendLocalCommand(dataDir, { kind: 'reload' });
  if (changed.length > 0) console.log(`Reloaded. Now in force: ${changed.join(', ')}.`);
  else console.log(needRestart.length > 0 ? 'Reloaded.' : 'Reloaded. Nothing has changed.');
  if (needRestart.length > 0) console.log(`Not in force until the agent is restarted: ${needRestart.join(', ')}.`);
}

export async function upgrade({ dataDir }: Settings): Promise<void> {
  const { from, to, pid } = await sendLocalCommand(dataDir, { kind: 'upgrade' }).catch((error: unknown) => {
    if (!(error instanceof UserError) || error.message !== UNKNOWN_COMMAND) throw error;
    throw new UserError(
      'The running agent is of a release that cannot be upgraded in place.',
      'Restart it this once: a primary hands over first. Under systemd, first give its unit a PIDFile, as the example has.',
    );
  });
  console.log(`The agent is now version ${to} (process ${pid}), and was ${from}. Redis has run on.`);
}

export async function maintenance({ dataDir }: Settings, on: boolean, timeoutMs: number): Promise<void> {
  const { name, changed, primary } = await sendLocalCommand(dataDir, { kind: 'maintenance', on, timeoutMs });
  if (primary !== null) console.log(`${primary} is the primary now.`);
  if (!on) console.log(changed ? `${name} is back from maintenance.` : `${name} was not in maintenance.`);
  else console.log(`${name} is in maintenance${changed ? '' : ' already'}, until \`redis-autopilot maintenance off\`.`);
}
