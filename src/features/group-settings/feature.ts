/** A member's part in `config set`, `config unset` and `restart`. Those commands reach it through the record. */
import { existsSync } from 'node:fs';
import { agentPath } from '../../adapters/data-dir/paths.ts';
import { describeError } from '../../base/errors.ts';
import { Reconciler } from '../../base/reconciler.ts';
import { LogRateLimiter } from '../../base/log-rate-limiter.ts';
import type { StartFeature } from '../feature.ts';
import { SettingsSync } from './settings-sync.ts';

const RETRY_MS = 1000;

export const startGroupSettings: StartFeature = (context) => {
  const sync = new SettingsSync(context);
  const failures = new LogRateLimiter();
  const reconciler = new Reconciler({
    backoff: { firstMs: RETRY_MS, longestMs: RETRY_MS },
    pass: async () => ((await sync.run()) === 'try later' ? RETRY_MS : null),
    onError(error) {
      const message = `Cannot keep up with the group's Redis settings: ${describeError(error)}`;
      if (failures.admit(message)) context.log.warn(message);
    },
  });

  // The feature stays idle, and `/status` shows no progress, until the group has used one of the commands.
  let isInUse = existsSync(agentPath(context.settings.dataDir, 'groupSettings'));
  context.onStatus(({ record }) => {
    if (!record) return;
    isInUse ||= Boolean(Reflect.get(record, 'redisSettings') || Reflect.get(record, 'restart'));
    if (isInUse) reconciler.wake();
  });
  context.closing.addEventListener('abort', () => void reconciler.stop());
  return { statusFields: () => ({ redisSettings: sync.progress }) };
};
