import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const src = join(import.meta.dirname, '../../src');

test('no two exported types in src have the same name', () => {
  const names = readdirSync(src, { recursive: true })
    .filter((path) => path.endsWith('.ts'))
    .flatMap((path) => [
      ...readFileSync(join(src, path), 'utf8').matchAll(/^export (?:abstract )?(?:class|interface|type) (\w+)/gm),
    ])
    .map(([, name]) => name);
  expect(names).toContain('Member');
  expect(names.filter((name, at) => names.indexOf(name) !== at)).toEqual([]);
});
