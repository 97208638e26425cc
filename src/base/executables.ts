import { accessSync, constants, statSync } from 'node:fs';
import { delimiter, resolve } from 'node:path';

export function isExecutable(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

/** The file that a program's name or path stands for, as a shell would find it. */
export function findExecutable(name: string): string | null {
  const folders = name.includes('/') ? ['.'] : (process.env.PATH ?? '/usr/bin:/bin').split(delimiter);
  return folders.map((folder) => resolve(folder, name)).find(isExecutable) ?? null;
}
