// Builds the command into dist/, or into the folder given as the argument. docs/containers.md lists what is written.
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { bundle } from './build/bundle.js';
import { bundledPackages, notices } from './build/notices.js';
import { narrowSbom, sbomOfLockfile } from './build/sbom.js';

const root = join(import.meta.dirname, '..');
const outdir = resolve(process.argv[2] ?? join(root, 'dist'));

const [{ files, inputs }, sbom] = await Promise.all([bundle(root), sbomOfLockfile(root)]);
const packages = bundledPackages(root, inputs);
files['THIRD-PARTY-NOTICES.txt'] = notices(packages);
files['sbom.cdx.json'] = `${JSON.stringify(narrowSbom(sbom, packages), null, 2)}\n`;

rmSync(outdir, { recursive: true, force: true });
for (const [name, content] of Object.entries(files)) {
  mkdirSync(dirname(join(outdir, name)), { recursive: true });
  writeFileSync(join(outdir, name), content, { mode: name === 'main.js' ? 0o755 : 0o644 });
}
