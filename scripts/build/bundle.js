// Makes the launcher (src/main.ts), the archive of chunks that it runs, and the source maps.
import { createHash } from 'node:crypto';
import { basename, join } from 'node:path';
import { build, transform } from 'esbuild';

const PROGRAM = 'src/cli/program.ts';

const OUTPUT = {
  platform: 'node',
  target: 'node20',
  // Names stay, for stack traces. `keepNames` would restore them at run time, each time that a closure is made.
  minifyWhitespace: true,
  // A map gives the file and the line. With the sources in them, the maps would be several times the size of the code.
  sourcesContent: false,
  logLevel: 'warning',
};

/** Gives the content of each file by its path in dist/, and the source files whose code is in them. */
export async function bundle(root) {
  // Paths in the maps are relative to dist/maps/, wherever the files are written.
  const options = { ...OUTPUT, absWorkingDir: root, outdir: join(root, 'dist/maps'), bundle: true, write: false };
  const { outputFiles, metafile } = await build({
    ...options,
    entryPoints: [PROGRAM],
    entryNames: '[name]-[hash]',
    alias: { debug: './scripts/build/silent-debug.js' },
    splitting: true,
    format: 'esm',
    minifySyntax: true,
    sourcemap: 'inline',
    metafile: true,
  });
  const chunks = await Promise.all(outputFiles.map(toCommonJs));
  const outputs = Object.entries(metafile.outputs);
  const [entry] = outputs.find(([, { entryPoint }]) => entryPoint === PROGRAM);

  const code = Buffer.concat(chunks.map((chunk) => chunk.code));
  let offset = 0;
  const archive = {
    // The hash keeps a release that is copied over dist/ from overwriting the file that running agents have open.
    file: `chunks-${createHash('sha256').update(code).digest('hex').slice(0, 12)}.pack`,
    entry: `./${basename(entry)}`,
    chunks: Object.fromEntries(chunks.map(({ name, code }) => [`./${name}`, [offset, (offset += code.length)]])),
    launcherStart: code.length,
  };
  const launcher = await bundleLauncher(options, archive);

  return {
    files: {
      'main.js': launcher,
      'package.json': '{ "type": "commonjs" }\n',
      [archive.file]: Buffer.concat([code, launcher]),
      ...Object.fromEntries(chunks.map(({ name, map }) => [`maps/${name}.map`, map])),
    },
    inputs: outputs.flatMap(([, { inputs }]) => Object.keys(inputs).filter((path) => inputs[path].bytesInOutput > 0)),
  };
}

/** esbuild splits only ES modules, and Node 20 can load only CommonJS from anything but a file of its own. */
async function toCommonJs({ path, text }) {
  const name = basename(path);
  const { code, map } = await transform(text, {
    ...OUTPUT,
    format: 'cjs',
    supported: { 'dynamic-import': false },
    banner: '"use strict";',
    sourcemap: 'external',
    // The first pass has warned about this project's code. This pass would warn about the packages' too.
    logLevel: 'error',
  });
  return { name, code: Buffer.from(`${code}//# sourceMappingURL=maps/${name}.map\n`), map };
}

/** The launcher is small, so it is left readable and needs no map. */
async function bundleLauncher(options, archive) {
  const { outputFiles } = await build({
    ...options,
    entryPoints: ['src/main.ts'],
    format: 'cjs',
    minifyWhitespace: false,
    define: { ARCHIVE: JSON.stringify(archive) },
  });
  return outputFiles[0].contents;
}
