// What the released agent stored, on Redis 7.2. These files never change: a later release adds a folder of its own.
import { cpSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { parseRecord, serializeRecord } from '../../src/adapters/formats/record.ts';
import { parseReport, serializeReport } from '../../src/adapters/formats/report.ts';
import { parseState, serializeState } from '../../src/adapters/formats/state-file.ts';
import { findProgram } from '../support/programs.ts';
import { openStore } from '../../src/adapters/store/open.ts';
import { useBackups } from '../backup/support.ts';
import { holds } from '../field/support.ts';
import { scenario } from '../support/scenario.ts';

const folder = join(import.meta.dirname, 'fixtures/8b85fec');
const read = (path) => readFileSync(join(folder, path), 'utf8');

test.each(['serving-record.json', 'stopped-record.json'])('%s opens whole', (file) => {
  expect(JSON.parse(serializeRecord(parseRecord(read(file), file)))).toEqual(JSON.parse(read(file)));
});

test.each(['redis-0', 'redis-1'])('the state file of %s opens whole', (name) => {
  const text = read(`${name}/autopilot/state.json`);
  expect(JSON.parse(serializeState(parseState(text, name)))).toEqual(JSON.parse(text));
});

test("a primary's and a replica's reports open whole", () => {
  const reports = JSON.parse(read('reports.json'));
  expect(reports.map(parseReport).map(serializeReport)).toEqual(reports);
});

describe.concurrent('a group of this release', () => {
  const options = { name: 'released', size: 2 };
  beforeAll(async () => void (options.redisServer = await findProgram('redis-server', '8')));

  scenario('starts on the volumes and the record of a released one that stopped cleanly', options, async (group) => {
    const stopped = JSON.parse(read('stopped-record.json'));
    const store = await openStore({ store: group.env.AUTOPILOT_STORE, group: group.name });
    await store.compareAndSet(stopped, null).finally(() => store.close());
    for (const host of group.hosts) cpSync(join(folder, host.name), host.dataDir, { recursive: true });
    expect((await group.start()).record).toMatchObject({ groupId: stopped.groupId, lossyEpoch: 0 });
    for (const host of group.hosts) {
      await holds(host, 'after the backup');
      expect(await host.redis('CONFIG', 'GET', 'maxmemory-policy')).toContain('volatile-lru');
    }
  });

  scenario("restores a released one's backup, with the writes of its stream", options, async (group) => {
    cpSync(join(folder, 'backups'), useBackups(group), { recursive: true });
    await group.start();
    for (const host of group.hosts) await holds(host, 'in the stream');
  });
});
