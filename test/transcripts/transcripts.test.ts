// After a change of behaviour, `npx vitest run test/transcripts -u` writes the decisions anew. Read the diff.
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { play } from './play.ts';

const names = readdirSync(import.meta.dirname).filter((name) => name.endsWith('.txt'));

test.each(names)('%s', async (name) => {
  const file = join(import.meta.dirname, name);
  const played = play(readFileSync(file, 'utf8'));
  expect(played).not.toContain('BROKEN');
  await expect(played).toMatchFileSnapshot(file);
});
