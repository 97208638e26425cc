/**
 * Starts Redis in its own container in sidecar mode, in place of the image's entrypoint script. Only that container
 * sees the image's modules, so the rule of redis-conf/image-modules.ts is written once more here, for the shell.
 */
import { existsSync } from 'node:fs';
import type { Settings } from '../../config/schema.ts';
import { writeIfChanged } from '../data-dir/atomic.ts';
import { agentPath } from '../data-dir/paths.ts';
import { amendConf } from '../redis-conf/amend-conf.ts';
import { IMAGE_LAYOUTS, withoutRewrittenModules } from '../redis-conf/image-modules.ts';
import { readUserConf } from '../redis-conf/user-conf.ts';

/**
 * The modules' paths keep their `..`, and CONFIG REWRITE saves them so. That hides those lines from
 * `dropRewrittenModules`, which could else remove them after this script has seen them and before Redis reads the file.
 */
function addModules({ entrypoint, folder, onlyExecutable }: (typeof IMAGE_LAYOUTS)[number]): string {
  return `if [ -f "$bin/${entrypoint}" ]; then
  for module in "$bin/${folder}"/*.so; do
    [ -f "$module" ] && [ -s "$module" ]${onlyExecutable ? ' && [ -x "$module" ]' : ''} || continue
    grep -qi "^loadmodule[[:space:]].*$(basename "$module" .so)[^/]*\\.so" "$conf" || set -- "$@" --loadmodule "$module"
  done
fi
`;
}

export function writeStartScript({ dataDir, imageModules }: Settings): Promise<void> {
  const script = `#!/bin/sh
# Written by redis-autopilot prestart. Use: sh start-redis.sh redis-server redis.conf [--option value ...]
# It runs that command, with those of the image's modules that redis.conf does not load.
bin=$(cd "$(dirname "$(command -v "$1")")" && pwd)
conf=$2
${imageModules ? IMAGE_LAYOUTS.map(addModules).join('') : ''}# The images' own scripts keep the data private in the same way.
if [ "$(umask)" = 0022 ]; then umask 0077; fi
exec "$@"
`;
  return writeIfChanged(agentPath(dataDir, 'startScript'), script, 0o755);
}

/** Lets a Redis start again after CONFIG REWRITE, where the image's entrypoint script starts it all the same. */
export async function dropRewrittenModules(dataDir: string): Promise<void> {
  // An earlier release's `prestart` wrote no script, and did not note which modules are the user's.
  if (!existsSync(agentPath(dataDir, 'startScript'))) return;
  const directives = readUserConf([agentPath(dataDir, 'inheritedConf')]);
  await amendConf(dataDir, (conf) => withoutRewrittenModules(conf, directives));
}
