import { amendFile, writeIfChanged } from '../data-dir/atomic.ts';
import { agentPath } from '../data-dir/paths.ts';

const MODE = 0o640;

/** Writes the generated redis.conf. */
export function replaceConf(dataDir: string, text: () => string): Promise<void> {
  return writeIfChanged(agentPath(dataDir, 'redisConf'), text, MODE);
}

/** Changes the generated redis.conf, if it exists. A sidecar's Redis restarts from that file, without a `prestart`. */
export function amendConf(dataDir: string, amend: (conf: string) => string): Promise<void> {
  return amendFile(agentPath(dataDir, 'redisConf'), amend, MODE);
}
