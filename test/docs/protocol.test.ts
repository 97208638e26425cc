import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';

const protocol = readFileSync(join(import.meta.dirname, '../../docs/protocol.md'), 'utf8');
const transcripts = readdirSync(join(import.meta.dirname, '../transcripts')).filter((name) => name.endsWith('.txt'));
const rules = protocol.slice(protocol.indexOf('## Who is a member'), protocol.indexOf('## Formats'));

test('each rule of the protocol names its scenario', () => {
  // A heading, a table and the sentence that leads into a table or a list are no rules of their own.
  const paragraphs = rules.split(/\n\n|\n(?=- )/).filter((text) => text.trim() && !/^[#|]|:$/.test(text));
  expect(paragraphs.length).toBeGreaterThan(15);
  expect(paragraphs.filter((text) => !/Scenarios?: \[/.test(text))).toEqual([]);
});

test('the rules lead to every transcript, and to no other', () => {
  const named = new Set([...rules.matchAll(/\[([a-z-]+)\](?!\()/g)].map(([, name]) => `${name}.txt`));
  const linked = [...protocol.matchAll(/^\[([a-z-]+)\]: \.\.\/test\/transcripts\/\1\.txt$/gm)];
  expect([...named].sort()).toEqual(transcripts);
  expect(linked.map(([, name]) => `${name}.txt`)).toEqual(transcripts);
});
