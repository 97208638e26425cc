import { join } from 'node:path';
import { describeError, UserError } from '../../base/errors.ts';
import { makeFolder } from '../../base/folders.ts';

const FILES = {
  state: 'state.json',
  cleanStop: 'clean-stop.json',
  redisConf: 'redis.conf',
  inheritedConf: 'inherited.conf',
  redisProcess: 'redis-process.json',
  redisOutput: 'redis-output.fifo',
  handoverMarker: 'handover-pending',
  handoverScript: 'await-handover.sh',
  startScript: 'start-redis.sh',
  groupSettings: 'group-settings.json',
  users: 'users.json',
  maintenance: 'maintenance',
  setAside: 'set-aside',
} as const;

/** The folder of all the agent's own files. */
export function agentDir(dataDir: string): string {
  return join(dataDir, 'autopilot');
}

export function agentPath(dataDir: string, file: keyof typeof FILES): string {
  return join(agentDir(dataDir), FILES[file]);
}

export function unwritable(dataDir: string, error: unknown): UserError {
  return new UserError(
    `Cannot write to the data directory ${dataDir}: ${describeError(error)}.`,
    'Give this user a writable folder with free space there, or name another with --data-dir or AUTOPILOT_DATA_DIR.',
  );
}

export async function makeAgentDir(dataDir: string): Promise<void> {
  try {
    await makeFolder(dataDir);
    // Other users may not enter, because CONFIG REWRITE makes redis.conf, with its password, world-readable.
    await makeFolder(agentDir(dataDir), 0o770);
  } catch (error) {
    throw unwritable(dataDir, error);
  }
}
