import { mkdtemp, open, rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';

/** A socket's path is cut off, silently, at about 104 bytes. This leaves room for the name. */
const LONGEST_FOLDER_BYTES = 80;

/** Another path to a folder, short enough for a socket in it. It holds until it is closed. */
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
