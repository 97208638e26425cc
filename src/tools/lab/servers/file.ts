import { mkdtemp, rename, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { errorCode, UserError } from '../../../base/errors.ts';
import { readFolder, writeFolder } from '../../../adapters/store/file/folder.ts';
import type { ServerOptions, StoreServer } from './server.ts';

export async function startFile({ dir, host = '127.0.0.1' }: ServerOptions): Promise<StoreServer> {
  const env = (): Record<string, string> => ({ AUTOPILOT_STORE: pathToFileURL(dir).href });
  const refuse = (): never => {
    throw new UserError('The file store has no server to freeze or restart.', 'Use Consul or Kubernetes for that.');
  };
  return {
    kind: 'file',
    host,
    port: null,
    env,
    adminEnv: env,
    async deleteRecord(group) {
      // Moved away first, so that it goes in one step as it does in the other stores.
      const bin = await mkdtemp(join(dir, '.deleted-'));
      await rename(join(dir, group), join(bin, group)).catch((error: unknown) => {
        if (errorCode(error) !== 'ENOENT') throw error;
      });
      await rm(bin, { recursive: true, force: true, maxRetries: 3 });
    },
    async putRawRecord(group, text) {
      const folder = join(dir, group);
      for (let attempt = 0; attempt < 100; attempt++) {
        const content = await readFolder(folder);
        if (await writeFolder(folder, text, content.kind === 'found' ? content.version : null)) return;
      }
      throw new Error(`Other writers kept ahead in ${folder}.`);
    },
    freeze: refuse,
    thaw: () => {},
    restart: async () => refuse(),
    pids: () => [],
    stop: async () => {},
  };
}
