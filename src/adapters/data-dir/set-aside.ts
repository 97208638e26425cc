/** Data that a resync would overwrite goes into a dated folder, which the agent never deletes. */
import { mkdtemp, rename, rm } from 'node:fs/promises';
import { basename, join, resolve } from 'node:path';
import { makeFolder } from '../../base/folders.ts';
import { copyAtomically } from './atomic.ts';
import { agentPath } from './paths.ts';

async function newFolder(dataDir: string, label: string): Promise<string> {
  const root = agentPath(dataDir, 'setAside');
  const time = new Date().toISOString().replace(/[-:]|\.\d+/g, '');
  await makeFolder(root);
  return mkdtemp(join(root, `${time}-${label.replace(/[^\w.-]+/g, '-').slice(0, 80)}-`));
}

/** Copies a file into a new folder, and gives the copy's path. `file` may be relative to the data directory. */
export async function keepCopy(dataDir: string, file: string, label: string): Promise<string> {
  const folder = await newFolder(dataDir, label);
  const copy = join(folder, basename(file));
  try {
    await copyAtomically(resolve(dataDir, file), copy);
  } catch (error) {
    await rm(folder, { recursive: true, force: true });
    throw error;
  }
  return copy;
}

/** Moves files and folders, in order, and gives the folder that now holds them. */
export async function moveAside(dataDir: string, paths: readonly string[], label: string): Promise<string> {
  const folder = await newFolder(dataDir, label);
  for (const path of paths) await rename(path, join(folder, basename(path)));
  return folder;
}
