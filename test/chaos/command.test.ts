import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { ask } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { bundle } from '../support/shared.ts';

/** With a temporary folder of its own, so that what it leaves behind can be seen. */
async function startChaos({ onTestFinished }, argsIn) {
  const dir = mkdtempSync(join(tmpdir(), 'chaos-'));
  const run = { dir, stdout: '', stderr: '' };
  const command = [process.execPath, await bundle(), 'chaos', '--failure-timeout', '1s', ...argsIn(dir)];
  run.child = new Child(command, { ...process.env, TMPDIR: dir }, (line, stream) => (run[stream] += `${line}\n`));
  onTestFinished(async () => {
    run.child.signal('SIGTERM');
    await run.child.exited;
    rmSync(dir, { recursive: true, force: true });
  });
  return run;
}

describe.concurrent('chaos', () => {
  test('reports rounds as JSON and as a page, and cleans up', async (context) => {
    const files = (dir) => ['--html', join(dir, 'report.html'), '--logs', join(dir, 'members.log')];
    const args = ['--seed', '3', '--rounds', '2', '--faults', 'wipe,switchover', '--json'];
    const run = await startChaos(context, (dir) => [...args, ...files(dir)]);
    expect(await run.child.exited, run.stderr).toBe(0);
    const report = await waitFor('the report', () => JSON.parse(run.stdout));
    expect(report).toMatchObject({ format: 1, ok: true, seed: 3, rounds: [{ number: 1 }, { number: 2 }] });
    expect(report.writes.confirmed).toBeGreaterThan(0);
    expect(report.rounds.flatMap((round) => round.failovers)).not.toEqual([]);
    expect(run.stderr).toMatch(/100% +#2/);
    const page = readFileSync(join(run.dir, 'report.html'), 'utf8');
    expect(page).toContain('<rect class="primary"');
    expect(page).not.toMatch(/<script|<link|src=/);
    expect(readFileSync(join(run.dir, 'members.log'), 'utf8')).toContain('is primary of epoch');
    expect(readdirSync(run.dir).sort()).toEqual(['members.log', 'report.html']);
  });

  test('exits 1 when confirmed writes vanish, also if it is interrupted', async (context) => {
    const run = await startChaos(context, () => ['--duration', '10m', '--faults', 'switchover']);
    await waitFor('a round', () => run.stderr.includes('#1'));
    const groupDir = join(
      run.dir,
      readdirSync(run.dir).find((name) => !name.includes('store')),
    );
    const members = ['redis-0', 'redis-1', 'redis-2'].map((name) => {
      const conf = readFileSync(join(groupDir, name, 'data/autopilot/redis.conf'), 'utf8');
      const [host, port, password] = ['bind', 'port', 'requirepass'].map((key) => {
        return new RegExp(`^${key} "?([^"\\n]+)`, 'm').exec(conf)[1];
      });
      return { host, redisPort: Number(port), password };
    });
    await waitFor('the primary to be emptied', () => Promise.any(members.map((member) => ask(member, 'FLUSHALL'))));
    await waitFor('the loss to be noticed', () => run.stderr.includes('BROKEN: No wipe'));
    run.child.signal('SIGINT');
    expect(await run.child.exited).toBe(1);
    await waitFor('the report', () => run.stdout.includes('A promise was broken'));
    expect(readdirSync(run.dir)).toEqual([]);
  });

  test.for([
    [['--faults', 'store-outage'], 1, 'need --store consul'],
    [['--html', '/no/such/folder/report.html'], 1, 'Cannot write'],
    [['--redis-server', '/no/such/redis'], 1, 'is not a program'],
    [['--faults', 'flood'], 2, 'one of kill, freeze'],
    [['--duration', '30'], 2, 'write 30s'],
  ])('refuses %j', async ([args, code, message]) => {
    const outcome = await Child.run([process.execPath, await bundle(), 'chaos', ...args], process.env);
    expect(outcome).toMatchObject({ code, stderr: expect.stringContaining(message) });
  });
});
