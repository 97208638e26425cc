/** Files that a reader finds whole or not at all, whenever the writer dies. */
import { constants, copyFile, open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { errorCode } from '../../base/errors.ts';

const latestTurns = new Map<string, Promise<unknown>>();

/** The writers of one file share its draft, so they take turns, in the order in which they asked. */
function inTurn(file: string, work: () => Promise<void>): Promise<void> {
  const done = (latestTurns.get(file) ?? Promise.resolve()).then(work);
  const forget = (): void => {
    if (latestTurns.get(file) === turn) latestTurns.delete(file);
  };
  const turn = done.then(forget, forget);
  latestTurns.set(file, turn);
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

/** `fill` must sync: a rename that reached the disk before the content would leave a damaged file after a power cut. */
async function replace(file: string, durable: boolean, fill: (draft: string) => Promise<void>): Promise<void> {
  const draft = `${file}.new`;
  try {
    await fill(draft);
    await rename(draft, file);
  } catch (error) {
    await rm(draft, { force: true }).catch(() => undefined);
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
  return inTurn(file, () =>
    replace(file, options.durable, (draft) => writeFile(draft, text, { mode: options.mode, flush: true })),
  );
}

async function replaceText(file: string, present: string | null, text: string, mode: number): Promise<void> {
  if (text !== present) await replace(file, true, (draft) => writeFile(draft, text, { mode, flush: true }));
}

/**
 * Writing nothing when nothing changed lets a member start again on a full disk.
 * A function is asked for the text only when earlier writers are done.
 */
export function writeIfChanged(file: string, text: string | (() => string), mode: number): Promise<void> {
  return inTurn(file, async () => {
    const present = await readFile(file, 'utf8').catch(() => null);
    await replaceText(file, present, typeof text === 'string' ? text : text(), mode);
  });
}

/** Changes a file, if there is one, and undoes no other writer's change. */
export function amendFile(file: string, amend: (present: string) => string, mode: number): Promise<void> {
  return inTurn(file, async () => {
    try {
      const present = await readFile(file, 'utf8');
      await replaceText(file, present, amend(present), mode);
    } catch (error) {
      if (errorCode(error) !== 'ENOENT') throw error;
    }
  });
}

export function copyAtomically(from: string, to: string): Promise<void> {
  return inTurn(to, () =>
    replace(to, true, (draft) => copyFile(from, draft, constants.COPYFILE_FICLONE).then(() => sync(draft))),
  );
}
