import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../src/base/errors.ts';
import { chart } from './chart.ts';
import { resultsSection } from './tables.ts';

const FORMAT = 1;
const MARK = '<!-- The rest is written by: npm run bench -->';

export function readResults(out) {
  const file = join(out, 'benchmarks.json');
  if (!existsSync(file)) return {};
  const { format, results } = JSON.parse(readFileSync(file, 'utf8'));
  if (format !== FORMAT) throw new UserError(`${file} has format ${format}, not ${FORMAT}.`, 'Give another --out.');
  return results;
}

/** Merges one case's results, by contender, into those in `out`, and writes the page and the chart from them all. */
export async function publish({ root, prettier }, out, measured = {}) {
  const results = readResults(out);
  for (const [name, byContender] of Object.entries(measured)) results[name] = { ...results[name], ...byContender };
  const [method] = readFileSync(join(root, 'docs/benchmarks.md'), 'utf8').split(MARK);
  const style = await prettier.resolveConfig(join(root, 'package.json'));
  const write = async (name, text) =>
    writeFileSync(join(out, name), await prettier.format(text, { ...style, filepath: name }));
  const rounded = (_key, value) => (typeof value === 'number' ? Number(value.toFixed(2)) : value);
  mkdirSync(out, { recursive: true });
  await write('benchmarks.json', JSON.stringify({ format: FORMAT, results }, rounded));
  await write('benchmarks.md', `${method}${MARK}\n\n${resultsSection(results)}\n`);
  writeFileSync(join(out, 'benchmarks.svg'), chart(results));
  return results;
}
