import { cpSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '../support/scratch.ts';
import { CHART } from './render.ts';

/** A chart that depends on ours once for each of `dependencies`, and has an object of each kind named after the release. */
export function parentChart(dependencies, { kinds = [], chart = CHART } = {}) {
  const dir = scratchDir();
  mkdirSync(join(dir, 'templates'));
  if (dependencies.length > 0) cpSync(chart, join(dir, 'charts/redis-autopilot'), { recursive: true });
  const all = dependencies.map((each) => ({ name: 'redis-autopilot', version: '*', ...each }));
  writeFileSync(
    join(dir, 'Chart.yaml'),
    JSON.stringify({ apiVersion: 'v2', name: 'shop', version: '1.0.0', dependencies: all }),
  );
  const objects = kinds.map((kind) => `apiVersion: v1\nkind: ${kind}\nmetadata: { name: {{ .Release.Name }} }\n`);
  writeFileSync(join(dir, 'templates/own.yaml'), objects.join('---\n'));
  return dir;
}
