import { existsSync } from 'node:fs';
import type { Feature, FeatureContext } from '../feature.ts';
import { describeError, UserError } from '../../base/errors.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import { keepTrying } from '../../base/retry.ts';
import { backupIdOf } from '../../core/model/record.ts';
import { runInWorker, type WorkerContext } from './run-in-worker.ts';
import { causeOf } from './troubles.ts';
import { undoFile } from './restore/paths.ts';

const UNDO_BACKOFF = { firstMs: 1000, longestMs: 1000 };

export async function startBackup(context: FeatureContext): Promise<Feature> {
  const { settings, redis } = context;
  const { backupUrl, backupContinuous, dataDir } = settings;
  if (backupContinuous && backupUrl === undefined) {
    throw new UserError('Continuous backup is on, but has nowhere to go.', 'Set --backup-url or AUTOPILOT_BACKUP_URL.');
  }
  const repeats = new LogRateLimiter();
  const log = {
    info: (text: string): void => context.log.info(text),
    warn: (text: string): void => {
      if (repeats.admit(causeOf(text))) context.log.warn(text);
    },
  };
  const scheduler = backupUrl === undefined ? null : new (await import('./scheduler.ts')).BackupScheduler(context, log);
  const stopping = new AbortController();
  let workerContext: WorkerContext = { settings, redis, log, signal: stopping.signal };
  context.onSettings((reloaded) => (workerContext = { ...workerContext, settings: reloaded }));

  /** Retries for as long as Redis stays away, since the core must not see a Redis that holds part of a backup. */
  async function undoPartialLoad(): Promise<void> {
    const undo = async (): Promise<void> => {
      if (existsSync(undoFile(dataDir))) await runInWorker({ kind: 'undo' }, workerContext);
    };
    await keepTrying(undo, {
      backoff: UNDO_BACKOFF,
      signal: stopping.signal,
      onError: (error) => log.warn(`A restore was cut short, and cannot be undone yet. ${describeError(error)}`),
    });
  }

  return {
    beforeFirstStep: undoPartialLoad,
    async load(backup) {
      const { record } = context.status();
      const ownId = record && backupIdOf(record);
      const outcome = await runInWorker({ kind: 'load', backup, ownId }, workerContext).finally(undoPartialLoad);
      return outcome === 'none' ? 'none' : 'loaded';
    },
    async findBackup() {
      const { record } = context.status();
      const found = record && (await runInWorker({ kind: 'find', ownId: backupIdOf(record) }, workerContext));
      return typeof found === 'object' ? found : null;
    },
    statusFields: () => ({ backup: scheduler?.times ?? null }),
    async stop() {
      stopping.abort();
      await scheduler?.stop();
    },
  };
}
