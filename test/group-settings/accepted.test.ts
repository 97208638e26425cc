import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { agentDir, agentPath } from '../../src/adapters/data-dir/paths.ts';
import { readAccepted, withGroupSettings, writeAccepted } from '../../src/adapters/redis-conf/group-settings-file.ts';
import { refusalReason } from '../../src/config/group-setting-rules.ts';
import { sharedSettingsOf, withValue } from '../../src/adapters/formats/group-settings.ts';
import { splitWords } from '../../src/adapters/redis-conf/conf-syntax.ts';
import { refusal, scratchDir } from '../support/scratch.ts';

function dataDirWith(content) {
  const dataDir = scratchDir();
  mkdirSync(agentDir(dataDir));
  writeFileSync(agentPath(dataDir, 'groupSettings'), typeof content === 'string' ? content : JSON.stringify(content));
  return dataDir;
}

function confWith(values) {
  const settings = Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value, before: '' }]));
  const dataDir = dataDirWith({ format: 1, settings });
  const conf = withGroupSettings('port 1\n', dataDir);
  expect(withGroupSettings(conf, dataDir)).toBe(conf);
  return conf.split('\n').filter((line) => /^\w/.test(line));
}

test('a value stays one word, and what the agent owns never reaches the file', () => {
  const title = `a "b" 'c' \\ # d`;
  const lines = confWith({ 'proc-title-template': title, dir: '/etc', hz: '10\ndir /etc', 'hz 1\ndir': '/etc' });
  expect(lines.map(splitWords)).toEqual([
    ['port', '1'],
    ['proc-title-template', title],
  ]);
});

test("the group's save points replace the user's", () => {
  expect(confWith({ save: '900 1  60 5' })).toEqual(['port 1', 'save ""', 'save 900 1', 'save 60 5']);
  expect(confWith({ save: '' })).toEqual(['port 1', 'save ""']);
});

test.each(['requirepass', 'masterauth', 'tls-key-file-pass', 'tls-port', 'aclfile', 'port', 'replicaof', 'max*'])(
  '%s is refused',
  (name) => expect(refusalReason(name, '1')).not.toBeNull(),
);

test("a later release's fields are kept, and its formats refused", async () => {
  const dataDir = dataDirWith({ format: 1, later: 1, settings: { hz: { value: '5', before: '10', later: 2 } } });
  await writeAccepted(dataDir, readAccepted(dataDir));
  const written = JSON.parse(readFileSync(agentPath(dataDir, 'groupSettings'), 'utf8'));
  expect(written).toMatchObject({ later: 1, settings: { hz: { later: 2 } } });
  expect(await refusal(() => readAccepted(dataDirWith({ format: 2 })))).toContain('newer release');
  expect(await refusal(() => readAccepted(dataDirWith('{')))).toContain('damaged');

  const redisSettings = { ...sharedSettingsOf({}), later: 1 };
  expect(withValue(sharedSettingsOf({ redisSettings }), 'hz', '5')).toMatchObject({ later: 1, values: { hz: '5' } });
  expect(await refusal(() => sharedSettingsOf({ redisSettings: { format: 2 } }))).toContain('newer release');
});
