import { openLog } from '../config/open-log.ts';
import type { Settings } from '../config/schema.ts';
import { prestart } from '../agent/prestart.ts';

export function runPrestart(settings: Settings, command: readonly string[]): Promise<void> {
  return prestart(settings, command, openLog(settings));
}
