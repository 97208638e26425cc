/** A real file system in a file, which can be frozen. It needs root. */
import { execFile } from 'node:child_process';
import { truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { cleanUpOnExit, shellWord } from '../../src/tools/lab/cleanup.ts';

const run = (program, ...args) =>
  promisify(execFile)(program, args, { env: { PATH: `${process.env.PATH}:/usr/sbin:/sbin` } });

export async function mountVolume(host, atEnd) {
  const [image, folder] = [join(host.plan.dir, 'volume'), host.dataDir];
  writeFileSync(image, '');
  truncateSync(image, 64 << 20);
  await run('mkfs.ext4', '-q', image);
  await run('mount', '-o', 'loop', image, folder);
  const done = cleanUpOnExit(`fsfreeze -u ${shellWord(folder)}; umount -l ${shellWord(folder)}`);
  const thaw = () => run('fsfreeze', '-u', folder);
  atEnd(async () => {
    await thaw().catch(() => {});
    await host.kill();
    await run('umount', '-l', folder);
    done();
  });
  return { freeze: () => run('fsfreeze', '-f', folder), thaw };
}
