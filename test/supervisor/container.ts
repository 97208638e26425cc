// Stand-ins for the official Redis image, and for the kubelet's part in Redis's container. Redis and the module are real.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'yaml';
import { shellWord } from '../../src/tools/lab/cleanup.ts';
import { findProgram, findSearchModule } from '../support/programs.ts';

const example = parse(readFileSync(join(import.meta.dirname, '../../examples/kubernetes/sidecar.yaml'), 'utf8'));
export const REDIS_CONTAINER = example.spec.template.spec.containers.find(({ name }) => name === 'redis');

/** As in redis/docker-library-redis, the entrypoint appends every module to a command that is `redis-server`. */
export async function makeImage(dir) {
  const [bin, modules] = [join(dir, 'usr/local/bin'), join(dir, 'usr/local/lib/redis/modules')];
  for (const folder of [bin, modules]) mkdirSync(folder, { recursive: true });
  const image = { bin, server: join(bin, 'redis-server'), module: join(modules, 'redisearch.so') };
  symlinkSync(await findProgram('redis-server'), image.server);
  symlinkSync(await findSearchModule(), image.module);
  writeFileSync(join(modules, 'empty.so'), '', { mode: 0o755 });
  writeFileSync(join(modules, 'switched-off.so'), 'not executable');
  const entrypoint = `#!/bin/sh
for file in ${shellWord(modules)}/*.so; do
  if [ "$1" = redis-server ] && [ -s "$file" ] && [ -x "$file" ]; then set -- "$@" --loadmodule "$file"; fi
done
exec "$@"
`;
  writeFileSync(join(bin, 'docker-entrypoint.sh'), entrypoint, { mode: 0o755 });
  return image;
}

/** Has a sidecar's Redis start as a container of `image` with these `args`, and gives its liveness probe. */
export function runInContainer(host, image, args = REDIS_CONTAINER.args) {
  const { dir } = host.plan;
  const onHost = (word) =>
    word.replace('/data/', `${host.dataDir}/`).replace(/\/run\/redis-autopilot|\/dev(?=\/termination-log)/g, dir);
  // The kubelet makes the termination log anew for each start.
  const start = `#!/bin/sh
: >${shellWord(onHost('/dev/termination-log'))}
PATH=${shellWord(image.bin)}:$PATH
exec docker-entrypoint.sh ${args.map(onHost).map(shellWord).join(' ')}
`;
  host.plan.redisServer = join(dir, 'redis-server');
  writeFileSync(host.plan.redisServer, start, { mode: 0o755 });
  host.env.AUTOPILOT_RESTART_FILE = onHost('/run/redis-autopilot/restart-redis');
  const [shell, ...rest] = REDIS_CONTAINER.livenessProbe.exec.command.map(onHost);
  return () => new Promise((resolve) => execFile(shell, rest, (error) => resolve(error ? 'fails' : 'passes')));
}
