import { amendFile, writeIfChanged } from '../data-dir/atomic.ts';
import { agentPath } from '../data-dir/paths.ts';

const MODE = 0o640;

/** Writes the generated redis.conf. */
export function replaceConf(dataDir: string, text: () => string): Promise<void> {
  return writeIfChanged(agentPath(dataDir, 'redisConf'), text, MODE);
}

/** Changes it, if there is one. A sidecar's Redis is restarted from that file, with no `prestart` before it. */
export function amendConf(dataDir: string, amend: (conf: string) => string): Promise<void> {
  return amendFile(agentPath(dataDir, 'redisConf'), amend, MODE);
}
