import { join } from 'node:path';
import { build } from 'esbuild';
import { expect, test } from 'vitest';

const { metafile } = await build({
  absWorkingDir: join(import.meta.dirname, '../..'),
  entryPoints: ['src/cli/program.ts'],
  ...{ bundle: true, splitting: true, format: 'esm', platform: 'node', outdir: 'dist', write: false, metafile: true },
});

/** The source files in the chunk of `entry` and in the chunks that it imports, lazily too if `follows` says so. */
function filesReachedFrom(entry, follows) {
  const chunks = new Set(Object.values(metafile.outputs).filter(({ entryPoint }) => entryPoint === entry));
  for (const { imports } of chunks) {
    for (const { path, kind, external } of imports) if (!external && follows(kind)) chunks.add(metafile.outputs[path]);
  }
  return [...chunks].flatMap(({ inputs }) => Object.keys(inputs).filter((file) => inputs[file].bytesInOutput > 0));
}

// The command line needs the operator's and chaos's options, to list their flags.
const isNotForAgents = (file) =>
  /^src\/(operator|tools)\/(?!(chaos\/)?options\.ts)|client-node\/dist\/object\.js/.test(file);

test("an agent loads none of the operator, the tools or Kubernetes's API clients", () => {
  const commandLine = filesReachedFrom('src/cli/program.ts', (kind) => kind !== 'dynamic-import');
  const agent = filesReachedFrom('src/agent/run.ts', () => true);
  expect(agent).toContain('src/features/sentinel/server.ts');
  expect([...commandLine, ...agent].filter(isNotForAgents)).toEqual([]);
  expect(filesReachedFrom('src/operator/run.ts', () => true).filter(isNotForAgents).length).toBeGreaterThan(10);
});
