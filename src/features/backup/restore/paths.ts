import { join } from 'node:path';
import { agentDir } from '../../../adapters/data-dir/paths.ts';

/** Holds a backup between its download and its load. */
export function stagingDir(dataDir: string): string {
  return join(agentDir(dataDir), 'restore');
}

/** While this file exists, Redis may hold a part of a backup. It says how to put the earlier data back. */
export function undoFile(dataDir: string): string {
  return join(agentDir(dataDir), 'restore-undo.json');
}
