import { statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { makeFolder } from '../../src/base/folders.ts';
import { scratchDir } from '../support/scratch.ts';

test('many may make one folder and its parents at once', async () => {
  const folder = join(scratchDir(), 'a/b/c');
  await Promise.all(Array.from({ length: 8 }, () => makeFolder(folder)));
  expect(statSync(folder).isDirectory()).toBe(true);
});

test('a file in the way is an error', async () => {
  const file = join(scratchDir(), 'file');
  writeFileSync(file, '');
  await expect(makeFolder(file)).rejects.toThrow(/EEXIST/);
  await expect(makeFolder(join(file, 'below'))).rejects.toThrow(/ENOTDIR/);
});

test('a parent that takes no folders is an error', async () => {
  await expect(makeFolder('/proc/no/such')).rejects.toThrow(/mkdir '\/proc/);
});
