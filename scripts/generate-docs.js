// Rewrites what is made from the source: the reference of the settings, and the chart's values, schema and files.
// With --check, only tells whether they are current.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { build } from 'esbuild';
import { format } from 'prettier';

const root = join(import.meta.dirname, '..');
const marker = '<!-- The rest is written by: node scripts/generate-docs.js -->';
const chart = 'charts/redis-autopilot';
const modules = [
  'docs/settings-reference',
  'docs/config-schema',
  'docs/bitnami',
  'chart/files',
  'chart/values-yaml',
  'chart/values-schema',
];

const { outputFiles } = await build({
  stdin: {
    contents: modules.map((name) => `export * from './${name}.ts';`).join('\n'),
    resolveDir: import.meta.dirname,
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
const made = await import(`data:text/javascript;base64,${code}`);

const read = (file) => readFileSync(join(root, file), 'utf8');
const json = (value) => format(JSON.stringify(value), { parser: 'json', printWidth: 120 });

const [intro] = read('docs/settings.md').split(marker);
const wanted = {
  'docs/settings.md': await format(`${intro}${marker}\n\n${made.settingsReference()}\n`, { parser: 'markdown' }),
  'docs/config.schema.json': await json(made.configSchema()),
  'docs/bitnami.md': made.withBitnamiTable(read('docs/bitnami.md'), read(made.BITNAMI_KEYS)),
  [`${chart}/values.yaml`]: made.valuesYaml(),
  [`${chart}/values.schema.json`]: await json(made.admitBitnamiKeys(made.valuesSchema(), read(made.BITNAMI_KEYS))),
  [`${chart}/files/shared.json`]: await json(made.sharedWithOperator()),
  [`${chart}/files/alerts.json`]: await json(made.alertsOfOneGroup(read('examples/monitoring/alerts.yaml'))),
  [`${chart}/files/dashboard.json`]: `${JSON.stringify(JSON.parse(read('examples/monitoring/dashboard.json')))}\n`,
};

for (const [file, text] of Object.entries(wanted)) {
  if (!process.argv.includes('--check')) {
    writeFileSync(join(root, file), text);
  } else if (text !== read(file)) {
    console.error(`${file} is out of date. Run: node scripts/generate-docs.js`);
    process.exitCode = 1;
  }
}
