// Rewrites the reference at the end of docs/settings.md, and docs/config.schema.json, from the schema.
// With --check, only tells whether they are current.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { format } from 'prettier';

const root = join(import.meta.dirname, '..');
const marker = '<!-- The rest is written by: node scripts/generate-docs.js -->';

const { outputFiles } = await build({
  stdin: {
    contents: "export * from './settings-reference.ts'; export * from './config-schema.ts';",
    resolveDir: join(root, 'scripts/docs'),
  },
  bundle: true,
  write: false,
  format: 'esm',
  platform: 'node',
  banner: {
    js: `import{createRequire as __r}from'node:module';const require=__r(${JSON.stringify(import.meta.url)});`,
  },
});
const code = Buffer.from(outputFiles[0].contents).toString('base64');
const { settingsReference, configSchema } = await import(`data:text/javascript;base64,${code}`);

const [intro] = readFileSync(join(root, 'docs/settings.md'), 'utf8').split(marker);
const wanted = {
  'docs/settings.md': await format(`${intro}${marker}\n\n${settingsReference()}\n`, { parser: 'markdown' }),
  'docs/config.schema.json': await format(JSON.stringify(configSchema()), { parser: 'json', printWidth: 120 }),
};

for (const [file, text] of Object.entries(wanted)) {
  if (!process.argv.includes('--check')) {
    writeFileSync(join(root, file), text);
  } else if (text !== readFileSync(join(root, file), 'utf8')) {
    console.error(`${file} is out of date. Run: node scripts/generate-docs.js`);
    process.exitCode = 1;
  }
}
