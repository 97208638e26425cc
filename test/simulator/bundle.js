import { readFileSync } from 'node:fs';
import { join, relative } from 'node:path';
import { build } from 'esbuild';

const root = join(import.meta.dirname, '../..');

/** The simulator and the core as one module, which runs several times faster than through a test runner's loader. */
export async function bundleSimulator(edits = []) {
  const mutate = ({ path }) => {
    let contents = readFileSync(path, 'utf8');
    for (const [file, from, to] of edits) {
      if (file !== relative(root, path)) continue;
      if (!contents.includes(from)) throw new Error(`${file} no longer has the text to take out: ${from}`);
      contents = contents.replace(from, to);
    }
    return { contents, loader: 'ts' };
  };
  const { outputFiles } = await build({
    stdin: {
      contents: "export * from './simulate.ts'; export * from '../transcripts/play.ts';",
      resolveDir: import.meta.dirname,
    },
    bundle: true,
    write: false,
    format: 'iife',
    globalName: 'simulator',
    plugins: [{ name: 'mutate', setup: (builder) => builder.onLoad({ filter: /\.ts$/ }, mutate) }],
  });
  return new Function(`${outputFiles[0].text}; return simulator;`)();
}
