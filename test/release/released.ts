/** The released agent and chart, built from the repository's history. */
import { execFile, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, symlinkSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

export const RELEASE = '8b85fec';

const root = join(import.meta.dirname, '../..');
const run = promisify(execFile);

/** An unpacked archive or a shallow clone has no history. CI must have it, so there the tests run, and fail, without. */
export const hasHistory =
  spawnSync('git', ['cat-file', '-e', RELEASE], { cwd: root }).status === 0 || Boolean(process.env.CI);

async function unpack(dir, ...paths) {
  await run('git', ['archive', '--output', join(dir, 'release.tar'), RELEASE, ...paths], { cwd: root });
  await run('tar', ['-xf', 'release.tar'], { cwd: dir });
}

/** Unpacks the released chart below `dir`, and gives its path. */
export async function releasedChart(dir) {
  await unpack(dir, 'charts');
  return join(dir, 'charts/redis-autopilot');
}

export async function buildRelease() {
  const dir = mkdtempSync(join(tmpdir(), 'autopilot-release-'));
  await unpack(dir, 'src', 'scripts', 'charts', 'package.json');
  symlinkSync(join(root, 'node_modules'), join(dir, 'node_modules'));
  await run(process.execPath, ['scripts/build.js'], { cwd: dir });
  return { main: join(dir, 'dist/main.js'), remove: () => rmSync(dir, { recursive: true }) };
}
