import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { mkdir, readdir, realpath, rm, symlink, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { findExecutable, isExecutable } from '../../base/executables.ts';
import { shellWord } from './cleanup.ts';

export const FETCH_TIMEOUT_MS = 10 * 60_000;

/** What each source calls a package. */
export interface ProgramPackage {
  /** The name of its folder in the cache. */
  readonly name: string;
  readonly conda?: string;
  readonly debian?: readonly string[];
  /** Takes everything that the Debian packages depend on, even what this machine has. An interpreter needs that. */
  readonly standalone?: boolean;
  readonly homebrew?: string;
}

export interface Installer {
  readonly name: string;
  /** Makes the folder `prefix`, with the package's programs in its `bin`. */
  install(prefix: string): Promise<void>;
}

/** The ways that this machine has to fetch a package, best first. None of them needs root. */
export function installersFor({ conda, debian, standalone = false, homebrew }: ProgramPackage): Installer[] {
  const installers: Installer[] = [];
  const tool = ['micromamba', 'mamba', 'conda'].find((name) => findExecutable(name));
  if (conda && tool) installers.push({ name: tool, install: (prefix) => fromConda(tool, conda, prefix) });
  if (debian && findExecutable('apt-get')) {
    installers.push({ name: 'apt-get', install: (to) => fromDebian(debian, standalone, to) });
  }
  if (homebrew && findExecutable('brew'))
    installers.push({ name: 'brew', install: (to) => fromHomebrew(homebrew, to) });
  return installers;
}

async function fromConda(tool: string, spec: string, prefix: string): Promise<void> {
  await run(tool, ['create', '--yes', '--prefix', prefix, '--override-channels', '-c', 'conda-forge', spec]);
}

async function fromHomebrew(formula: string, prefix: string): Promise<void> {
  await run('brew', ['install', formula]);
  await symlink((await run('brew', ['--prefix', formula])).trim(), prefix);
}

/**
 * Unpacks the packages, and the libraries that this machine lacks, into `root` beside `bin`. Nothing is installed and
 * no service starts.
 */
async function fromDebian(packages: readonly string[], standalone: boolean, prefix: string): Promise<void> {
  const [apt, root, bin] = [join(prefix, 'apt'), join(prefix, 'root'), join(prefix, 'bin')];
  for (const folder of [join(apt, 'lists', 'partial'), root, bin]) await mkdir(folder, { recursive: true });

  // Package lists of its own, because the system's may be stale or missing and only root can update those.
  const aptGet = (...args: string[]): Promise<string> =>
    run('apt-get', ['-o', `Dir::State::Lists=${join(apt, 'lists')}`, '-o', `Dir::Cache=${apt}`, ...args], apt);
  await aptGet('update');
  const asIfEmpty = standalone ? ['-o', 'Dir::State::status=/dev/null'] : [];
  const plan = await aptGet(...asIfEmpty, 'install', '--simulate', '--no-install-recommends', ...packages);
  // The C library must be the one that goes with this machine's loader.
  const needed = (plan.match(/(?<=^Inst )\S+/gm) ?? []).filter(
    (name) => name !== 'libc6' && (standalone || name.startsWith('lib')),
  );
  await aptGet('download', ...new Set([...packages, ...needed]));
  for (const file of await readdir(apt)) {
    if (file.endsWith('.deb')) await run('dpkg-deb', ['--extract', join(apt, file), root]);
  }
  await rm(apt, { recursive: true });

  for (const folder of ['sbin', 'bin', 'usr/sbin', 'usr/bin'].filter((each) => existsSync(join(root, each)))) {
    for (const name of await readdir(join(root, folder))) {
      // A link to an absolute path leads out of the folder, and so to nothing or to this machine's own program.
      if (!isExecutable(join(root, folder, name))) continue;
      if (!(await realpath(join(root, folder, name))).startsWith(await realpath(root))) continue;
      await writeFile(join(bin, name), launcher(root, `${folder}/${name}`), { mode: 0o755 });
    }
  }
}

/** A script that runs an unpacked program with the libraries that were unpacked beside it. */
function launcher(root: string, program: string): string {
  return `#!/bin/sh
root=${shellWord(root)}
for dir in "$root"/usr/lib/*-linux-* "$root"/lib/*-linux-*; do
  export LD_LIBRARY_PATH="$dir\${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
done
exec "$root/${program}" "$@"
`;
}

function run(program: string, args: readonly string[], cwd?: string): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { cwd, timeout: FETCH_TIMEOUT_MS, maxBuffer: 64 << 20 }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const lastLines = (stderr.trim() || stdout.trim() || error.message).split(/\s*\n\s*/).slice(-3);
      reject(new Error(lastLines.join(' ').replace(/\.$/, '')));
    });
  });
}
