import { expect, test } from 'vitest';
import { canRead, newestOf, serverIn } from '../../src/core/model/server-versions.ts';

test.each([
  ['Redis 7.2.11', 'Redis 8.8.0', true],
  ['Redis 8.8.3', 'Redis 8.8.0', true],
  ['Redis 8.10.0', 'Redis 8.8.0', false],
  ['Redis 7.4.0', 'Redis 7.2.11', false],
  ['Redis 7.2.11', 'Valkey 9.1.0', true],
  ['Redis 7.4.0', 'Valkey 9.1.0', false],
  ['Valkey 8.1.0', 'Redis 8.8.0', true],
  ['Valkey 8.1.0', 'Redis 7.0.15', false],
  ['Valkey 9.0.0', 'Redis 8.8.0', false],
])('from %s to %s is allowed: %s', (writer, reader, isAllowed) => {
  expect(canRead(reader, writer)).toBe(isAllowed);
});

test('the server is found in the output of --version', () => {
  const outputs = ['Redis server v=8.8.0 sha=0', 'note\nValkey server v=9.1.0 sha=0', 'Server v=7.2.9 sha=0', 'sh: no'];
  expect(outputs.map(serverIn)).toEqual(['Redis 8.8.0', 'Valkey 9.1.0', 'Valkey 7.2.9', undefined]);
});

test('halfway through an upgrade, the data counts as that of the new version', () => {
  expect(newestOf(['Redis 7.2.11', undefined, 'Redis 8.8.0', 'Redis 7.2.11'])).toBe('Redis 8.8.0');
});
