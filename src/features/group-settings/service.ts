import { existsSync } from 'node:fs';
import type { FeatureContext } from '../feature.ts';
import { describeError } from '../../base/errors.ts';
import { agentPath } from '../../adapters/data-dir/paths.ts';
import type { Keeper } from './keeper.ts';
import type { SettingsProgress } from '../../adapters/formats/group-settings.ts';
import type { BeforeMaxmemory } from './tuner.ts';

export interface GroupSettings {
  /** Null while there is nothing to tell. */
  progress(): SettingsProgress | null;
  stop(): void;
}

/** Loads nothing until the group has settings or is restarted. */
export function followGroupSettings(context: FeatureContext, beforeMaxmemory: BeforeMaxmemory): GroupSettings {
  const hadSettings = existsSync(agentPath(context.settings.dataDir, 'groupSettings'));
  let keeper: Keeper | undefined;
  let stopped = false;

  const wake = async (): Promise<void> => {
    const { Keeper } = await import('./keeper.ts');
    if (!stopped) (keeper ??= new Keeper(context, beforeMaxmemory)).wake();
  };
  context.onStatus(({ record }) => {
    if (!record || !(hadSettings || keeper || Reflect.get(record, 'redisSettings') || Reflect.get(record, 'restart')))
      return;
    wake().catch((error: unknown) => context.log.error(`Cannot follow the group's settings: ${describeError(error)}`));
  });
  return {
    progress: () => keeper?.progress ?? null,
    stop() {
      stopped = true;
      keeper?.stop();
    },
  };
}
