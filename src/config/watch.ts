import { stat } from 'node:fs/promises';
import type { Settings } from './schema.ts';

const POLL_MS = 2000;

/** It polls, because Kubernetes changes a mounted file by moving a link above it, which no watch on the file sees. */
export function watchConfigFile({ watchConfig, configFile }: Settings, onChange: () => void): void {
  if (!watchConfig || configFile === undefined) return;
  let seenMs: number | undefined;
  const look = async (): Promise<void> => {
    const changedMs = (await stat(configFile).catch(() => null))?.ctimeMs;
    if (changedMs === undefined) return;
    // The settings were read after the process had started.
    const isNew = seenMs === undefined ? changedMs > performance.timeOrigin : changedMs !== seenMs;
    seenMs = changedMs;
    if (isNew) onChange();
  };
  setInterval(() => void look(), POLL_MS).unref();
}
