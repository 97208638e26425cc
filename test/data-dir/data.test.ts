import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { amendFile, writeIfChanged } from '../../src/adapters/data-dir/atomic.ts';
import { lockDataDir } from '../../src/adapters/data-dir/lock.ts';
import { agentDir, agentPath, makeAgentDir } from '../../src/adapters/data-dir/paths.ts';
import { keepCopy } from '../../src/adapters/data-dir/set-aside.ts';
import { readState, StateWriter } from '../../src/adapters/data-dir/state.ts';
import { recordingLog, refusal, scratchDir, scratchFile } from '../support/scratch.ts';

const stateAt = (offset) => ({
  format: 1,
  name: 'a',
  record: null,
  data: { groupId: 'g', lineage: [], runId: 'r', position: { epoch: 1, offset }, keys: 1, cleanStop: false },
});

async function dataDir() {
  const dir = scratchDir();
  await makeAgentDir(dir);
  return dir;
}

describe('concurrent writers of one file', () => {
  test('leave it whole, with the text of the last to ask', async () => {
    const file = join(scratchDir(), 'file');
    await Promise.all(['a long text', 'shorter', 'last'].map((text) => writeIfChanged(file, text, 0o600)));
    expect(readFileSync(file, 'utf8')).toBe('last');
  });

  test("keep each other's changes, also after one has failed", async () => {
    const file = join(scratchDir(), 'file');
    const results = await Promise.allSettled([
      writeIfChanged(file, 'a', 0o600),
      amendFile(file, (text) => `${text}b`, 0o600),
      amendFile(file, () => JSON.parse('{'), 0o600),
      amendFile(file, (text) => `${text}c`, 0o600),
    ]);
    expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'fulfilled', 'rejected', 'fulfilled']);
    expect(readFileSync(file, 'utf8')).toBe('abc');
  });
});

describe('the lock', () => {
  test.each([
    ['short', 'd'],
    ['long', 'd'.repeat(200)],
  ])('admits one agent at a time on a %s path', async (_name, folder) => {
    const dir = join(scratchDir(), folder);
    const lock = await lockDataDir(dir);
    expect(await refusal(() => lockDataDir(dir))).toMatch(/Another agent/);
    await lock.release();
    await (await lockDataDir(dir)).release();
    expect(readdirSync(agentDir(dir))).toEqual([]);
  });

  test('never admits two that start together', async () => {
    const dir = await dataDir();
    const results = await Promise.allSettled([1, 2, 3].map(() => lockDataDir(dir)));
    const held = results.filter(({ status }) => status === 'fulfilled');
    for (const { value } of held) await value.release();
    expect(held.length).toBeLessThanOrEqual(1);
  });

  test('ends with a killed holder', async () => {
    const dir = await dataDir();
    const script = `require('net').createServer().listen('lock-00000000.sock', () => console.log('held'))`;
    const holder = spawn(process.execPath, ['-e', script], { cwd: agentDir(dir) });
    onTestFinished(() => void holder.kill('SIGKILL'));
    await once(holder.stdout, 'data');
    expect(await refusal(() => lockDataDir(dir))).toMatch(/Another agent/);
    holder.kill('SIGKILL');
    await once(holder, 'exit');
    await (await lockDataDir(dir)).release();
  });

  test('names a data directory that cannot be made', async () => {
    expect(await refusal(() => lockDataDir(scratchFile('file', '')))).toMatch(/Cannot write.*--data-dir/);
  });
});

describe('the state file', () => {
  test('holds the last state written, with the fields of a later release', async () => {
    const dir = await dataDir();
    expect(readState(dir)).toBeNull();
    const writer = new StateWriter(dir, recordingLog().log);
    for (let offset = 0; offset <= 1000; offset++) writer.write({ ...stateAt(offset), later: true }, offset === 3);
    await writer.flush();
    expect(readState(dir)).toEqual({ ...stateAt(1000), later: true });
  });

  test.each([
    ['{"format":1,', /damaged: it is not JSON/],
    ['{"format":1,"name":"a","record":{},"data":null}', /damaged: record/],
    ['{"format":2}', /format 2, newer/],
  ])('%s is refused and left as it is', async (text, message) => {
    const dir = await dataDir();
    writeFileSync(agentPath(dir, 'state'), text);
    expect(await refusal(() => readState(dir))).toMatch(message);
    expect(readFileSync(agentPath(dir, 'state'), 'utf8')).toBe(text);
  });

  test('a failing disk is logged once, and the state is written when it is back', async () => {
    const dir = scratchDir();
    const { log, entries } = recordingLog();
    const writer = new StateWriter(dir, log);
    for (const offset of [1, 2]) {
      writer.write(stateAt(offset), true);
      await writer.flush();
    }
    expect(entries.map(({ msg }) => msg)).toEqual([expect.stringContaining('Cannot write the state file')]);
    mkdirSync(agentDir(dir));
    await writer.flush();
    expect(readState(dir)).toEqual(stateAt(2));
  });

  test('a failed write is repeated without a new state or a flush', async () => {
    const dir = scratchDir();
    const writer = new StateWriter(dir, recordingLog().log);
    writer.write(stateAt(1), true);
    await writer.flush();
    mkdirSync(agentDir(dir));
    await expect.poll(() => readState(dir), { timeout: 10_000 }).toEqual(stateAt(1));
  });
});

test('copies with the same label do not overwrite each other', async () => {
  const dir = await dataDir();
  const copies = [];
  for (const content of ['one', 'two']) {
    writeFileSync(join(dir, 'dump.rdb'), content);
    copies.push(await keepCopy(dir, 'dump.rdb', '../epoch 3'));
  }
  expect(copies.map((copy) => readFileSync(copy, 'utf8'))).toEqual(['one', 'two']);
  expect(readdirSync(agentPath(dir, 'setAside'))).toHaveLength(2);
});
