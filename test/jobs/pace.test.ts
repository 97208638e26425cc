// Jobs by themselves, with a role that the test sets.
import { setImmediate as turn } from 'node:timers/promises';
import { expect, onTestFinished, test } from 'vitest';
import { Jobs } from '../../src/features/user-commands/jobs/jobs.ts';
import { published } from '../../src/base/metrics.ts';
import { loadSettings } from '../../src/config/load.ts';
import { recordingLog } from '../support/scratch.ts';

function start(kind, definition, role = () => 'primary') {
  const recorded = recordingLog();
  const settings = loadSettings({ [kind]: JSON.stringify({ job: definition }) }, {});
  const jobs = new Jobs({ log: recorded.log, settings: () => settings, variables: () => process.env, role });
  onTestFinished(() => jobs.stop());
  jobs.update(settings);
  return recorded;
}

test("a coprocess's output is logged a little in each turn of the event loop, and in full", async () => {
  const { entries } = start('coprocesses', 'seq 10000; exec sleep 600');
  let most = 0;
  while (entries.at(-1)?.msg !== '10000') {
    const before = entries.length;
    await turn();
    most = Math.max(most, entries.length - before);
  }
  expect(most).toBeLessThan(200);
  expect(entries.slice(1).map(({ msg }) => Number(msg))).toEqual(Array.from({ length: 10000 }, (_, at) => at + 1));
});

test('the last words of a coprocess are logged', async () => {
  const { logged } = start('coprocesses', { command: 'printf "no line end" >&2; exit 3', restart: 'never' });
  await expect.poll(logged).toContain('exited with status 3');
  expect(logged()).toContain('no line end');
});

test('a task does not start if the role is lost while it waits for its turn', async () => {
  let asked = 0;
  const role = () => (asked++ === 0 ? 'primary' : 'replica');
  const { logged } = start('tasks', { command: 'echo ran', interval: '10ms', timeout: '30s', role: 'primary' }, role);
  await expect.poll(() => asked).toBeGreaterThan(3);
  expect(logged()).toBe('');
});

test('a sensor whose output is cut short has no value', async () => {
  const { logged } = start('sensors', 'echo 1; sleep 0.1; seq 300 >&2; echo 2');
  const read = () => published()[0]?.read();
  await expect.poll(() => logged().includes('did not print a number') || read()).toBeTruthy();
  expect(read()).toBeNull();
});
