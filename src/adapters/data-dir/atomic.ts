/** Atomic file writes: a reader finds the old content or the new, whenever the writer dies. */
import { constants, copyFile, open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { errorCode } from '../../base/errors.ts';

const lastWrites = new Map<string, Promise<unknown>>();

/** Runs the writes to one file in order, one at a time, because they share its temporary file. */
function enqueue(file: string, work: () => Promise<void>): Promise<void> {
  const done = (lastWrites.get(file) ?? Promise.resolve()).then(work);
  const forget = (): void => {
    if (lastWrites.get(file) === settled) lastWrites.delete(file);
  };
  const settled = done.then(forget, forget);
  lastWrites.set(file, settled);
  return done;
}

async function sync(path: string): Promise<void> {
  const handle = await open(path, 'r');
  try {
    await handle.sync();
  } finally {
    await handle.close();
  }
}

/**
 * Has `fill` write a temporary file, and renames it. `fill` must sync: if the rename reached the disk before the
 * content, a power cut would leave a damaged file.
 */
async function replace(file: string, durable: boolean, fill: (temporary: string) => Promise<void>): Promise<void> {
  const temporary = `${file}.new`;
  try {
    await fill(temporary);
    await rename(temporary, file);
  } catch (error) {
    await rm(temporary, { force: true }).catch(() => undefined);
    throw error;
  }
  // Some network file systems cannot sync a folder, and need not.
  if (durable) await sync(dirname(file)).catch(() => undefined);
}

/** Unless `durable`, a power cut may bring the previous content back. */
export function writeAtomically(
  file: string,
  text: string,
  options: { mode: number; durable: boolean },
): Promise<void> {
  return enqueue(file, () =>
    replace(file, options.durable, (temporary) => writeFile(temporary, text, { mode: options.mode, flush: true })),
  );
}

async function replaceText(file: string, present: string | null, text: string, mode: number): Promise<void> {
  if (text !== present) await replace(file, true, (temporary) => writeFile(temporary, text, { mode, flush: true }));
}

/**
 * Writes the file only if its content differs, so that a member can start again on a full disk. If `text` is a
 * function, it is called once the earlier writes to the file are done.
 */
export function writeIfChanged(file: string, text: string | (() => string), mode: number): Promise<void> {
  return enqueue(file, async () => {
    const present = await readFile(file, 'utf8').catch(() => null);
    await replaceText(file, present, typeof text === 'string' ? text : text(), mode);
  });
}

/** Changes a file, if it exists. The read and the write are queued as one, so no other write in between is lost. */
export function amendFile(file: string, amend: (present: string) => string, mode: number): Promise<void> {
  return enqueue(file, async () => {
    try {
      const present = await readFile(file, 'utf8');
      await replaceText(file, present, amend(present), mode);
    } catch (error) {
      if (errorCode(error) !== 'ENOENT') throw error;
    }
  });
}

export function copyAtomically(from: string, to: string): Promise<void> {
  return enqueue(to, () =>
    replace(to, true, (temporary) => copyFile(from, temporary, constants.COPYFILE_FICLONE).then(() => sync(temporary))),
  );
}
