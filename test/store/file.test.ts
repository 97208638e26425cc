import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build } from 'esbuild';
import { expect, onTestFinished, test } from 'vitest';
import { storeContract } from './contract.ts';
import { failureOf, GROUP, NO_RECORD, open, recordAt, scratchDir, useServer, watch } from './support.ts';

const lab = useServer('file');
storeContract(lab);

const openIn = (dir) => open({ AUTOPILOT_STORE: pathToFileURL(dir).href });

/** Adds one to the revision for ever, and prints each revision that it won. */
const WRITER = `
  import { writeSync } from 'node:fs';
  import { readFolder, writeFolder } from '../../src/adapters/store/file/folder.ts';
  for (;;) {
    const { text, version } = await readFolder(process.argv[2]);
    const record = JSON.parse(text);
    record.revision++;
    if (await writeFolder(process.argv[2], JSON.stringify(record), version)) writeSync(1, record.revision + '\\n');
  }`;

test('writers that are frozen or killed at any point block nobody, and never win a revision twice', async () => {
  const dir = scratchDir();
  const outfile = join(dir, 'writer.mjs');
  const stdin = { contents: WRITER, resolveDir: import.meta.dirname };
  await build({ stdin, outfile, bundle: true, format: 'esm', platform: 'node' });
  const store = await openIn(dir);
  await store.compareAndSet(recordAt(0), null);

  const won = [];
  const writers = Array.from({ length: 4 }, () => {
    const child = spawn(process.execPath, [outfile, join(dir, GROUP)], { stdio: ['ignore', 'pipe', 'inherit'] });
    createInterface({ input: child.stdout }).on('line', (line) => won.push(Number(line)));
    onTestFinished(() => void child.kill('SIGKILL'));
    return child;
  });
  const progress = () => expect.poll(() => won.length, { interval: 5 }).toBeGreaterThan(won.length + 5);

  for (let round = 0; round < 24; round++) {
    writers.forEach((child, at) => child.kill(at === round % writers.length ? 'SIGCONT' : 'SIGSTOP'));
    await progress();
    for (const child of writers) child.kill('SIGCONT');
    await progress();
  }
  for (const child of writers) {
    await progress();
    child.kill('SIGKILL');
    expect(await once(child, 'close')).toEqual([null, 'SIGKILL']);
  }

  const { record, version } = await store.read();
  expect(new Set(won).size).toBe(won.length);
  // Each writer may have been killed between a win and telling of it.
  expect(record.revision - won.length).toBeGreaterThanOrEqual(0);
  expect(record.revision - won.length).toBeLessThanOrEqual(writers.length);
  const last = await store.compareAndSet(recordAt(0), version);
  expect(readdirSync(join(dir, GROUP)).sort()).toEqual([`${last}.head`, `${last}.json`]);
});

test('the folder is made by the first write, and a watch that began before finds it', async () => {
  const store = await openIn(join(scratchDir(), 'not yet', '100%'));
  const seen = watch(store);
  await seen.reaches(null);
  await seen.reaches(await store.compareAndSet(recordAt(1), null));
});

test('a folder that lost one file is damaged, and one that was emptied has no record', async () => {
  const store = await open(lab.server.env());
  const folder = join(fileURLToPath(lab.server.env().AUTOPILOT_STORE), GROUP);
  const version = await store.compareAndSet(recordAt(1), null);
  rmSync(join(folder, `${version}.head`));
  expect(await failureOf(store.read())).toMatch(/damaged.*Delete the folder/);
  rmSync(join(folder, `${version}.json`));
  expect(await store.read()).toEqual(NO_RECORD);
  expect(await store.compareAndSet(recordAt(1), null)).toEqual(expect.any(String));
});

test('a path that cannot be a folder is an error, and not "no record"', async () => {
  const file = join(scratchDir(), 'file');
  writeFileSync(file, '');
  const store = await openIn(file);
  expect(await failureOf(store.read())).toMatch(/Cannot read the folder.*ENOTDIR.*AUTOPILOT_STORE/);
  expect(await failureOf(store.compareAndSet(recordAt(1), null))).toContain('Cannot write to the folder');
});
