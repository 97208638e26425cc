import { createLogger, type Logger } from '../base/log.ts';
import type { Settings } from '../config/schema.ts';

/** The process's log, which begins with what looks amiss in the settings. */
export function openLog(settings: Settings): Logger {
  const log = createLogger({ level: settings.logLevel, format: settings.logFormat });
  for (const warning of settings.warnings) log.warn(warning);
  return log;
}
