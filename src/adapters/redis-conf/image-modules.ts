/**
 * The modules that come with a Redis image, such as JSON and Search. The image's entrypoint script adds a `--loadmodule`
 * for each, and Redis aborts if it is told to load one twice. So the script is left out, and each module is added here
 * unless the configuration loads it already.
 */
import { existsSync, readdirSync, statSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { findExecutable, isExecutable } from '../../base/executables.ts';
import { quoteWord } from './conf-syntax.ts';
import type { Directive } from './user-conf.ts';

/**
 * The official Redis image and valkey-bundle. Both paths start from the server's own folder. A Redis that has no such
 * script beside it is not an image's, and its modules are not meant to load by themselves.
 */
export const IMAGE_LAYOUTS = [
  { entrypoint: 'docker-entrypoint.sh', folder: '../lib/redis/modules', onlyExecutable: true },
  { entrypoint: 'bundle-docker-entrypoint.sh', folder: '../../lib/valkey', onlyExecutable: false },
] as const;

/** The `where` of a directive that loads one of the image's modules. */
export const FROM_IMAGE = 'the Redis image';

export function isServerProgram(word: string): boolean {
  return /^(redis|valkey)[\w.]*-server[\d.-]*$/.test(basename(word));
}

/** `program` is any wrapper, then the server. Empty if a script of the image or of the user is in charge of modules. */
function imageModulesOf(program: readonly string[]): string[] {
  const server = program.at(-1) ?? '';
  const runsEntrypoint = program.some((word) => word.endsWith('docker-entrypoint.sh'));
  const file = isServerProgram(server) && !runsEntrypoint ? findExecutable(server) : null;
  if (file === null) return [];
  return IMAGE_LAYOUTS.flatMap(({ entrypoint, folder, onlyExecutable }) => {
    const modules = join(dirname(file), folder);
    if (!existsSync(join(dirname(file), entrypoint)) || !existsSync(modules)) return [];
    const paths = readdirSync(modules).flatMap((name) => (name.endsWith('.so') ? join(modules, name) : []));
    return paths.filter((path) => hasContent(path) && (!onlyExecutable || isExecutable(path))).sort();
  });
}

function hasContent(path: string): boolean {
  const stats = statSync(path, { throwIfNoEntry: false });
  return stats !== undefined && stats.isFile() && stats.size > 0;
}

/** Another build of the module counts too, such as /opt/librejson.so for rejson.so. */
function loads({ name, args: [path = ''] }: Directive, module: string): boolean {
  return name === 'loadmodule' && basename(path).toLowerCase().includes(basename(module, '.so').toLowerCase());
}

/** A `loadmodule` for each of the image's modules that `directives` do not load. */
export function missingImageModules(program: readonly string[], directives: readonly Directive[]): Directive[] {
  return imageModulesOf(program)
    .filter((module) => !directives.some((directive) => loads(directive, module)))
    .map((module) => ({
      name: 'loadmodule',
      args: [module],
      text: `loadmodule ${quoteWord(module)}`,
      where: FROM_IMAGE,
    }));
}

/**
 * A redis.conf without the lines that CONFIG REWRITE has added for the modules that the official image's entrypoint
 * script loaded. Those of the user's own `directives` stay.
 */
export function withoutRewrittenModules(conf: string, directives: readonly Directive[]): string {
  return conf.replace(/^loadmodule (\S*\/usr\/local\/lib\/redis\/modules\/\S+\.so)$\n?/gm, (line, module: string) =>
    directives.some((directive) => loads(directive, module)) ? line : '',
  );
}
