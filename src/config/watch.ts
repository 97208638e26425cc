import { stat } from 'node:fs/promises';
import type { Settings } from './schema.ts';

const POLL_MS = 2000;

/** Polls the config file. `fs.watch` would miss a change by Kubernetes, which swaps a link to the file's folder. */
export function watchConfigFile({ watchConfig, configFile }: Settings, onChange: () => void): void {
  if (!watchConfig || configFile === undefined) return;
  let seenMs: number | undefined;
  const poll = async (): Promise<void> => {
    const changedMs = (await stat(configFile).catch(() => null))?.ctimeMs;
    if (changedMs === undefined) return;
    // The first poll compares with the start of the process, since the settings were read after that.
    const isNew = seenMs === undefined ? changedMs > performance.timeOrigin : changedMs !== seenMs;
    seenMs = changedMs;
    if (isNew) onChange();
  };
  setInterval(() => void poll(), POLL_MS).unref();
}
