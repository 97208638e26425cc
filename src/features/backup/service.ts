import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Feature, FeatureContext } from '../feature.ts';
import { describeError, UserError } from '../../base/errors.ts';
import { Repeats } from '../../base/repeats.ts';
import { backupIdOf } from '../../core/model/record.ts';
import { runJob, type JobContext } from './job.ts';
import { undoFile } from './restore/paths.ts';

const UNDO_RETRY_MS = 1000;

export async function startBackup(context: FeatureContext): Promise<Feature> {
  const { settings, redis } = context;
  const { backupUrl, backupContinuous, dataDir } = settings;
  if (backupContinuous && backupUrl === undefined) {
    throw new UserError('Continuous backup is on, but has nowhere to go.', 'Set --backup-url or AUTOPILOT_BACKUP_URL.');
  }
  const repeats = new Repeats();
  const log = {
    info: (text: string): void => context.log.info(text),
    // An outage names another object each time.
    warn: (text: string): void => {
      if (repeats.isNews(text.replace(/\S*\/streams\/\S*/, ''))) context.log.warn(text);
    },
  };
  const duty = backupUrl === undefined ? null : new (await import('./duty.ts')).Duty(context, log);
  const stopping = new AbortController();
  let jobContext: JobContext = { settings, redis, log, signal: stopping.signal };
  context.onSettings((reloaded) => (jobContext = { ...jobContext, settings: reloaded }));

  /** The core must not see Redis until this is done, however long Redis stays away. */
  async function undoPartialLoad(): Promise<void> {
    while (existsSync(undoFile(dataDir)) && !stopping.signal.aborted) {
      await runJob({ kind: 'undo' }, jobContext).catch((error: unknown) => {
        log.warn(`A restore was cut short, and cannot be undone yet. ${describeError(error)}`);
        return sleep(UNDO_RETRY_MS);
      });
    }
  }

  return {
    beforeFirstStep: undoPartialLoad,
    async load(backup) {
      const { record } = context.status();
      const ownId = record && backupIdOf(record);
      const outcome = await runJob({ kind: 'load', backup, ownId }, jobContext).finally(undoPartialLoad);
      return outcome === 'none' ? 'none' : 'loaded';
    },
    async stop() {
      stopping.abort();
      await duty?.stop();
    },
  };
}
