// A compare-and-set without a lock, for the processes of one host.
//
// A group's folder holds `<version>.json` and one empty file, `<version>.head`, whose name says which version counts.
// A writer saves its text under a version that was never used before, then renames the head that it expects to its own.
// Of all who expect one head, the kernel lets one rename it, and that name never comes back, not even after the folder
// is deleted. So a writer that is killed or frozen at any point holds nobody up, and loses if it wakes too late.
import { randomBytes } from 'node:crypto';
import { open, readdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { errorCode } from '../../../base/errors.ts';
import { makeFolder } from '../../../base/folders.ts';

const VERSION = /^\d+-[0-9a-f]{16}$/;
const READ_ATTEMPTS = 20;

export type FolderContent =
  | { readonly kind: 'found'; readonly text: string; readonly version: string }
  | { readonly kind: 'absent' }
  | { readonly kind: 'damaged' };

export async function readFolder(folder: string): Promise<FolderContent> {
  // A listing that races with a rename may show no head or two, and a text may be pruned before it is read.
  for (let attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
    const names = await unlessMissing(readdir(folder));
    if (!names?.length) return { kind: 'absent' };
    const version = headOf(names);
    if (version !== null) {
      const text = await unlessMissing(readFile(join(folder, `${version}.json`), 'utf8'));
      if (text !== null) return { kind: 'found', text, version };
    }
    if (attempt > 0) await sleep(attempt);
  }
  return { kind: 'damaged' };
}

/** Gives the new version, or null if the folder's version is not the expected one. */
export async function writeFolder(folder: string, text: string, expected: string | null): Promise<string | null> {
  if (expected === null) return create(folder, text);
  return VERSION.test(expected) ? replace(folder, text, expected) : null;
}

/** Fills a draft folder and renames it into place. The rename fails if a folder that is not empty is there already. */
async function create(folder: string, text: string): Promise<string | null> {
  const version = newVersion(1);
  const draft = join(dirname(folder), `.${basename(folder)}.${version}`);
  await makeFolder(draft);
  try {
    await writeFile(join(draft, `${version}.json`), text, { flush: true });
    await writeFile(join(draft, `${version}.head`), '');
    await syncFolder(draft);
    await rename(draft, folder);
  } catch (error) {
    await rm(draft, { recursive: true, force: true });
    if (errorCode(error) === 'ENOTEMPTY' || errorCode(error) === 'EEXIST') return null;
    throw error;
  }
  await syncFolder(dirname(folder));
  return version;
}

async function replace(folder: string, text: string, expected: string): Promise<string | null> {
  const version = newVersion(sequenceOf(expected) + 1);
  const file = join(folder, `${version}.json`);
  try {
    await writeFile(file, text, { flush: true });
    await rename(join(folder, `${expected}.head`), join(folder, `${version}.head`));
  } catch (error) {
    await rm(file, { force: true });
    if (errorCode(error) === 'ENOENT') return null;
    throw error;
  }
  // The write has landed whether or not pruning works, and the next writer prunes again.
  await Promise.all([syncFolder(folder), prune(folder).catch(() => {})]);
  return version;
}

/** Deletes the texts whose sequence number is not above the head's. Each was replaced or lost its race, for good. */
async function prune(folder: string): Promise<void> {
  const names = await readdir(folder);
  const head = headOf(names);
  if (head === null) return;
  const obsolete = versionsOf(names, '.json').filter((each) => each !== head && sequenceOf(each) <= sequenceOf(head));
  await Promise.all(obsolete.map((version) => rm(join(folder, `${version}.json`), { force: true })));
}

function headOf(names: readonly string[]): string | null {
  const [head, another] = versionsOf(names, '.head');
  return head !== undefined && another === undefined ? head : null;
}

function versionsOf(names: readonly string[], suffix: string): string[] {
  return names
    .filter((name) => name.endsWith(suffix))
    .map((name) => basename(name, suffix))
    .filter((version) => VERSION.test(version));
}

function newVersion(sequence: number): string {
  return `${sequence}-${randomBytes(8).toString('hex')}`;
}

function sequenceOf(version: string): number {
  return Number.parseInt(version, 10);
}

async function syncFolder(folder: string): Promise<void> {
  const handle = await open(folder, 'r');
  await handle.sync().finally(() => handle.close());
}

async function unlessMissing<T>(work: Promise<T>): Promise<T | null> {
  try {
    return await work;
  } catch (error) {
    if (errorCode(error) === 'ENOENT') return null;
    throw error;
  }
}
