/** Chooses the files of `npm run test:quick`. A new test file is in that run unless it can reach a server. */
import { spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'esbuild';

const tests = join(import.meta.dirname, '..');

/**
 * A test gets a server, or the built command that starts servers, only through these functions. The first is the lab's,
 * behind `findProgram`. The others are in shared.ts, behind `scenario`.
 */
const WAYS_TO_A_SERVER = ['fetchProgram', 'sharedStore', 'bundle'];

/** The files for which that rule does not hold, each with whether it is in the run. */
const EXCEPTIONS = {
  // Its helper can start any kind of store, but the embedded store has no server.
  'store/file.test.ts': true,
  // It takes a third of the minute, and tests the simulator's checkers rather than the product.
  'simulator/mutants.test.ts': false,
};

export async function quickTestFiles() {
  const files = readdirSync(tests, { recursive: true }).filter((path) => path.endsWith('.test.ts'));
  const code = await reachableCode(files);
  const reaches = (file, name) => code[file].includes(`function ${name}(`);

  const stale = [
    ...WAYS_TO_A_SERVER.filter((name) => !files.some((file) => reaches(file, name))),
    ...Object.keys(EXCEPTIONS).filter((file) => !files.includes(file)),
  ];
  if (stale.length > 0) throw new Error(`test/support/quick.ts names what no longer exists: ${stale.join(', ')}.`);

  // `npm test` fetches ps for a slim system that has none.
  const lacksPs = spawnSync('ps', ['-p', '1']).error !== undefined;
  if (lacksPs) console.warn('There is no ps on the PATH, so the test files that call it are left out.');

  return files
    .filter((file) => EXCEPTIONS[file] ?? !WAYS_TO_A_SERVER.some((name) => reaches(file, name)))
    .filter((file) => !(lacksPs && code[file].includes('("ps",')))
    .map((file) => join('test', file));
}

/** Bundles each file, which leaves only the functions that it can reach. */
async function reachableCode(files) {
  const { outputFiles } = await build({
    entryPoints: files.map((file) => join(tests, file)),
    outbase: tests,
    outdir: tests,
    write: false,
    bundle: true,
    packages: 'external',
    platform: 'node',
    format: 'esm',
    logLevel: 'error',
  });
  return Object.fromEntries(outputFiles.map(({ path, text }) => [relative(tests, path).replace(/js$/, 'ts'), text]));
}
