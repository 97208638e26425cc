/**
 * With V8's defaults an idle agent on Node 24 grows past 100 MiB, for a large young generation and for optimizing
 * compilers that its sparse work never repays. NODE_OPTIONS refuses these flags, and BusyBox's `env` cannot pass them
 * from a shebang.
 */
const MEMORY_FLAGS = ['--optimize-for-size', '--no-opt', '--no-maglev'];

/** Node refuses to start with a flag that its V8 no longer has, so a later Node than this runs without them. */
const NEWEST_TESTED_NODE = 26;

/** Node has had it since 22.15. It keeps the process id and the standard streams, and does not return. */
type Execve = (file: string, args: readonly string[], env: NodeJS.ProcessEnv) => never;

/** Replaces this process with one that has those flags on its command line, unless it has them. */
export function restartWithMemoryFlags(): void {
  const { execve } = process as { execve?: Execve };
  const missing = MEMORY_FLAGS.filter((flag) => !process.execArgv.includes(flag));
  if (missing.length === 0 || Number.parseInt(process.versions.node) > NEWEST_TESTED_NODE) return;
  if (usesInheritedDescriptors()) return;
  // The user's own flags come last, and so win.
  execve?.(
    process.execPath,
    [process.execPath, ...missing, ...process.execArgv, ...process.argv.slice(1)],
    process.env,
  );
}

/** Only the standard streams survive the replacement. A parent's IPC channel or a file such as /dev/fd/3 would not. */
function usesInheritedDescriptors(): boolean {
  const given = [...process.argv, ...Object.values(process.env)];
  return process.send !== undefined || given.some((text) => /\/(dev|proc\/self)\/fd\//.test(text ?? ''));
}
