import { mkdtemp, open, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';

/** The kernel silently truncates a socket's path at about 104 bytes. This limit leaves room for the file name. */
const LONGEST_FOLDER_BYTES = 80;

/** Gives a path to the folder that is short enough for a socket in it. The path is valid until `close` is called. */
export async function shortPathTo(folder: string): Promise<{ path: string; close(): Promise<void> }> {
  if (Buffer.byteLength(folder) <= LONGEST_FOLDER_BYTES) return { path: folder, close: async () => {} };
  if (process.platform === 'linux') {
    const handle = await open(folder, 'r');
    return { path: `/proc/self/fd/${handle.fd}`, close: () => handle.close() };
  }
  const scratch = await mkdtemp('/tmp/autopilot-');
  await symlink(folder, join(scratch, 'dir'));
  return { path: join(scratch, 'dir'), close: () => rm(scratch, { recursive: true, force: true }) };
}
