import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Hooks } from '../../src/features/user-commands/hooks/hooks.ts';
import { runCommand } from '../../src/features/user-commands/process/run-command.ts';
import { loadSettings } from '../../src/config/load.ts';
import { recordingLog, refusal, scratchDir } from '../support/scratch.ts';

function setUp(flags) {
  const dataDir = scratchDir();
  const recorded = recordingLog();
  const results = [];
  const settings = loadSettings({ dataDir, ...flags }, { AUTOPILOT_REDIS_PASSWORD: 'hunter2' });
  const hooks = new Hooks({ settings, log: recorded.log, onResult: (_hook, { outcome }) => results.push(outcome) });
  onTestFinished(() => hooks.stop());
  return { ...recorded, hooks, dataDir, results };
}

const primary = { name: 'a', host: '::1', port: 1 };
const change = (role, epoch, writable = false) => ({ role, writable, epoch, primary, reason: '$(why)' });
const run = (command, options) => runCommand(command, { env: process.env, timeoutMs: 30_000, onLine() {}, ...options });
const isRunning = (pid) => /^\s*[^Z\s]/.test(spawnSync('ps', ['-o', 'stat=', '-p', pid], { encoding: 'utf8' }).stdout);

test('onChange runs one at a time, skips to the last state, and ends before postStop', async () => {
  const { hooks, logged } = setUp({
    hookOnChange: 'echo $AUTOPILOT_PREVIOUS_ROLE-$AUTOPILOT_ROLE $AUTOPILOT_EPOCH; sleep 0.1; echo done',
    hookPostStop: 'echo last $AUTOPILOT_PRIMARY_ADDRESS',
  });
  for (const each of [change('replica', 1), change('parked', 2), change('primary', 3)]) hooks.onChange(each);
  await hooks.postStop();
  hooks.onChange(change('primary', 3));
  await hooks.postStop();
  const expected = ['-replica 1', 'done', 'replica-primary 3', 'done', 'last [::1]:1', 'last [::1]:1'];
  expect(logged().split('\n')).toEqual(expected);
});

test('onChange runs when nothing changes but whether the member takes writes', async () => {
  const { hooks, logged } = setUp({ hookOnChange: 'echo $AUTOPILOT_ROLE $AUTOPILOT_WRITABLE' });
  for (const writable of [true, true, false, true]) {
    hooks.onChange(change('primary', 1, writable));
    await hooks.postStop();
  }
  expect(logged().split('\n')).toEqual(['primary true', 'primary false', 'primary true']);
});

test('a member takes no writes before its first status', async () => {
  const { hooks, logged } = setUp({ hookPreStart: 'echo "[$AUTOPILOT_ROLE] $AUTOPILOT_WRITABLE"' });
  await hooks.preStart();
  expect(logged()).toBe('[] false');
});

test("a command in a hook takes none of the hook's variables for a misspelt setting", () => {
  const { hooks } = setUp({});
  hooks.onChange(change('primary', 1, true));
  expect(hooks.variables()).toMatchObject({ AUTOPILOT_WRITABLE: 'true' });
  expect(loadSettings({}, hooks.variables()).warnings).toEqual([]);
});

test('a list gets no shell, and output is labelled and masked', async () => {
  const { hooks, entries } = setUp({ hookOnChange: '["echo", "${AUTOPILOT_REASON};", "$HOME", "hunter2"]' });
  hooks.onChange(change('primary', 1));
  await hooks.postStop();
  expect(entries).toMatchObject([{ hook: 'onChange', msg: '$(why); $HOME ***' }]);
});

test.each([
  ['exit 3', /exited with status 3/],
  ['["no-such-program"]', /no-such-program was not found/],
  ['["echo", "${NO_SUCH_VARIABLE}"]', /NO_SUCH_VARIABLE, which is not set/],
  ['{"command": "sleep 60", "timeout": "50ms"}', /timed out after 50ms/],
])('a preStart of %s stops the start', async (hookPreStart, message) => {
  expect(await refusal(() => setUp({ hookPreStart }).hooks.preStart())).toMatch(message);
});

test('health turns unfit at its threshold, and fit after one success', async () => {
  const hookHealth = JSON.stringify({ command: 'test ! -e "$AUTOPILOT_DATA_DIR/sick"', interval: '10ms', failures: 2 });
  const { hooks, dataDir, results } = setUp({ hookHealth });
  const verdicts = [];
  writeFileSync(join(dataDir, 'sick'), '');
  hooks.startHealth((unfit) => verdicts.push([unfit, results.length]));
  await expect.poll(() => results.length).toBeGreaterThan(3);
  rmSync(join(dataDir, 'sick'));
  await expect.poll(() => verdicts).toHaveLength(2);
  expect(verdicts).toEqual([
    ['the health hook exited with status 1', 2],
    [null, results.indexOf('ok') + 1],
  ]);
});

test('health reports its first success, once', async () => {
  const { hooks, results } = setUp({ hookHealth: '{"command": "true", "interval": "10ms"}' });
  const verdicts = [];
  hooks.startHealth((unfit) => verdicts.push(unfit));
  await expect.poll(() => results.length).toBeGreaterThan(2);
  expect(verdicts).toEqual([null]);
});

test('cancelling kills the whole process group', async () => {
  const controller = new AbortController();
  let pid;
  const onLine = (line) => {
    pid = line;
    controller.abort();
  };
  const result = await run('trap "" TERM; sleep 600 & echo $!; wait', { signal: controller.signal, onLine });
  expect(result.outcome).toBe('aborted');
  await expect.poll(() => isRunning(pid)).toBe(false);
});

test('a command that leaves a process in the background has still ended', async () => {
  const file = join(scratchDir(), 'pid');
  expect((await run(`sleep 600 & echo $! > ${file}`)).outcome).toBe('ok');
  process.kill(Number(readFileSync(file, 'utf8')));
});

test('output is bounded', async () => {
  const lines = [];
  const command = 'head -c 3000000 /dev/zero | tr "\\0" x; echo; seq 500000';
  expect((await run(command, { onLine: (line) => lines.push(line) })).outcome).toBe('ok');
  expect([lines.length, lines[0].length, lines.at(-1)]).toEqual([201, 4096, expect.stringContaining('left out')]);
});

test('hundreds of timeouts leave no process and no descriptor', async () => {
  const pids = [];
  const batch = () =>
    Promise.all(
      Array.from({ length: 20 }, () =>
        run('echo $$; exec sleep 600', { timeoutMs: 20, onLine: (pid) => pids.push(pid) }),
      ),
    );
  await batch();
  const descriptors = readdirSync('/dev/fd').length;
  for (let round = 0; round < 10; round++) {
    expect(new Set((await batch()).map(({ outcome }) => outcome))).toEqual(new Set(['timeout']));
  }
  await expect.poll(() => readdirSync('/dev/fd').length).toBeLessThanOrEqual(descriptors);
  expect(pids).not.toHaveLength(0);
  await expect.poll(() => spawnSync('ps', ['-o', 'pid=', '-p', pids.join(',')], { encoding: 'utf8' }).stdout).toBe('');
});
