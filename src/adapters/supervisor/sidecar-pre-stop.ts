/**
 * Delays the stop of Redis's container in sidecar mode, since Redis must run until the agent has finished its own stop.
 * The agent keeps a marker file while it runs. The container's preStop hook runs a script that waits for the marker to
 * go.
 */
import { rm, writeFile } from 'node:fs/promises';
import { basename } from 'node:path';
import { writeIfChanged } from '../data-dir/atomic.ts';
import { agentPath, makeAgentDir, unwritable } from '../data-dir/paths.ts';
import type { Settings } from '../../config/schema.ts';

/** Extra time for the stop signal to reach the agent. */
const SLACK_MS = 2000;

export async function holdRedisStop(dataDir: string): Promise<void> {
  await makeAgentDir(dataDir);
  await writeFile(agentPath(dataDir, 'handoverMarker'), '').catch((error: unknown) => {
    throw unwritable(dataDir, error);
  });
}

export async function allowRedisStop(dataDir: string): Promise<void> {
  await rm(agentPath(dataDir, 'handoverMarker'), { force: true });
}

export function writePreStopScript({ dataDir, stopTimeoutMs, hooks }: Settings): Promise<void> {
  const tenths = Math.ceil((stopTimeoutMs + (hooks.preStop?.timeoutMs ?? 0) + SLACK_MS) / 100);
  const script = `#!/bin/sh
# Written by redis-autopilot prestart. Run it before stopping Redis: it waits until the agent has handed over.
marker="$(dirname "$0")/${basename(agentPath(dataDir, 'handoverMarker'))}"
tenths=${tenths}
while [ -e "$marker" ] && [ "$tenths" -gt 0 ]; do
  if sleep 0.1 2>/dev/null; then
    tenths=$((tenths - 1))
  else
    sleep 1
    tenths=$((tenths - 10))
  fi
done
if [ -e "$marker" ]; then echo "redis-autopilot has not handed over in time; Redis stops anyway." >&2; fi
exit 0
`;
  return writeIfChanged(agentPath(dataDir, 'handoverScript'), script, 0o755);
}
