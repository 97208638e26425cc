import { asUserError, describeError, UserError } from '../base/errors.ts';
import type { Logger } from '../base/log.ts';
import { mergeSettings } from '../config/merge.ts';
import type { Settings } from '../config/schema.ts';
import type { RedisPlan } from '../adapters/redis-conf/plan.ts';
import { confWarnings } from '../adapters/redis-conf/review/given-conf.ts';
import type { LocalResults } from '../client/local-commands.ts';

export interface ReloadOptions {
  readonly plan: RedisPlan;
  /** Reads the settings and the Redis configuration again, as at the start. */
  readonly replan: () => RedisPlan;
  readonly log: Logger;
  readonly settingsInForce: () => Settings;
  readonly apply: (settings: Settings) => void;
}

/** Reads the settings again, and applies every change that needs no restart. After an error it applies none. */
export class Reloader {
  /** The settings as the user gave them, without the name and the address that the agent has worked out. */
  settings: Settings;

  constructor(private readonly options: ReloadOptions) {
    this.settings = options.plan.settings;
  }

  reload(): LocalResults['reload'] {
    const { log, apply } = this.options;
    const { settings, changed, needRestart } = this.read();
    this.settings = settings;
    apply(settings);
    log.info(changed.length > 0 ? `Reloaded the settings: ${changed.join(', ')}.` : 'Reloaded the settings.');
    if (needRestart.length > 0) log.warn(`Not in force until the agent is restarted: ${needRestart.join(', ')}.`);
    return { changed, needRestart };
  }

  private read(): ReturnType<typeof mergeSettings> {
    const { plan, replan, log } = this.options;
    const linesOf = ({ directives }: RedisPlan): string => JSON.stringify(directives.map(({ text }) => text));
    try {
      const wanted = replan();
      const merged = mergeSettings(this.settings, wanted.settings);
      const isSameConf = linesOf(wanted) === linesOf(plan);
      if (isSameConf) return merged;
      const { advertise } = this.options.settingsInForce();
      const warnings = confWarnings({ ...wanted, settings: { ...wanted.settings, advertise } });
      // A sidecar has only the few lines that `prestart` noted, and that has reviewed them all.
      if (wanted.program.length > 0) for (const warning of warnings) log.warn(warning);
      return { ...merged, needRestart: [...merged.needRestart, 'redis.conf'] };
    } catch (error) {
      const refusal = notReloadedError(error);
      log.error(describeError(refusal));
      throw refusal;
    }
  }
}

export function notReloadedError(error: unknown): UserError {
  const { message, remedy } = asUserError(error);
  return new UserError(`Not reloaded, so the old settings stay in force. ${message}`, remedy);
}
