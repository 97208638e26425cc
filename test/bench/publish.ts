import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { UserError } from '../../src/base/errors.ts';
import { chart } from './chart.ts';
import { caseTable, setupList } from './tables.ts';

const FORMAT = 1;
/** A part of the page that is written from the results: a case's tables, or the list of set-ups. */
const GENERATED = /^(<!-- bench: (\S+) -->\n)[^]*?(<!-- end -->)/gm;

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
  const page = readFileSync(join(root, 'docs/benchmarks.md'), 'utf8').replace(GENERATED, (_, start, name, end) => {
    return `${start}\n${name === 'setups' ? setupList(results) : caseTable(name, results)}\n\n${end}`;
  });
  const style = await prettier.resolveConfig(join(root, 'package.json'));
  const rounded = (_key, value) => (typeof value === 'number' ? Number(value.toFixed(2)) : value);
  mkdirSync(out, { recursive: true });
  const json = JSON.stringify({ format: FORMAT, results }, rounded);
  writeFileSync(join(out, 'benchmarks.json'), await prettier.format(json, { ...style, parser: 'json' }));
  writeFileSync(join(out, 'benchmarks.md'), page);
  writeFileSync(join(out, 'benchmarks.svg'), chart(results));
  return results;
}
