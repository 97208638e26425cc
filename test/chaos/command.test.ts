import { mkdtempSync, readdirSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { Child } from '../../src/tools/lab/child.ts';
import { ask } from '../../src/tools/lab/client.ts';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { hasNamespaces } from '../support/scenario.ts';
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
    expect(run.stdout).not.toMatch(/prox/);
    expect(report.writes.confirmed).toBeGreaterThan(0);
    expect(report.rounds.flatMap((round) => round.failovers)).not.toEqual([]);
    expect(run.stderr).toMatch(/100% +#2/);
    const page = readFileSync(join(run.dir, 'report.html'), 'utf8');
    expect(page).toContain('<rect class="primary"');
    expect(page).not.toMatch(/<script|<link|src=/);
    expect(readFileSync(join(run.dir, 'members.log'), 'utf8')).toContain('and is the primary');
    expect(readdirSync(run.dir).sort()).toEqual(['members.log', 'report.html']);
  });

  test('starts an agent again that refuses its setting only after the fault has ended', async (context) => {
    // With this seed the fault lasts a quarter of a timeout, which is less than an agent takes to start.
    const args = ['--seed', '150', '--rounds', '1', '--faults', 'bad-config', '--failure-timeout', '400ms'];
    const run = await startChaos(context, () => args);
    expect(await run.child.exited, run.stderr).toBe(0);
    expect(run.stderr).toContain('with an invalid setting');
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

  // This seed first cuts the primary off, and then kills a proxy and switches over.
  const THROUGH_PROXIES = ['--proxy', '--seed', '2794', '--faults', 'partition,switchover,proxy'];

  test.runIf(hasNamespaces)('loses nothing that proxies on both sides of a partition acknowledge', async (context) => {
    const run = await startChaos(context, (dir) => [
      ...THROUGH_PROXIES,
      '--rounds',
      '2',
      '--json',
      '--html',
      join(dir, 'report.html'),
    ]);
    expect(await run.child.exited, run.stderr).toBe(0);
    const { proxied, rounds } = await waitFor('the report', () => JSON.parse(run.stdout));
    expect(rounds.flatMap(({ faults }) => faults.map(({ kind }) => kind)).sort()).toEqual([
      'partition',
      'proxy',
      'switchover',
    ]);
    expect(rounds.map(({ failovers }) => failovers.length)).toEqual([1, 1]);
    expect(proxied).toMatchObject({ lost: 0, valuesGivenTwice: 0, locksGrantedTwice: 0, doneTwice: 0 });
    for (const count of ['increments', 'locks', 'closedConnections']) expect(proxied[count]).toBeGreaterThan(0);
    expect(readFileSync(join(run.dir, 'report.html'), 'utf8')).toMatch(/Proxy: lost locks<td>0 of [1-9]/);
    expect(readdirSync(run.dir)).toEqual(['report.html']);
  });

  test.runIf(hasNamespaces)(
    'fails in the same partition with --no-durable, and names what was lost',
    async (context) => {
      const run = await startChaos(context, () => [...THROUGH_PROXIES, '--rounds', '1', '--no-durable']);
      expect(await run.child.exited, run.stderr).toBe(1);
      await waitFor('the report', () => run.stdout.includes('A promise was broken'));
      expect(run.stdout.match(/.*BROKEN.*/g)).toEqual([
        expect.stringMatching(/acknowledged writes last +BROKEN in #1/),
      ]);
      expect(run.stdout).toMatch(/lost increments +[1-9].*, [1-9]\d* values? handed out twice/);
      expect(run.stdout).toMatch(/lost locks +[1-9].*, [1-9]\d* granted twice/);
      expect(run.stderr).toMatch(/Acknowledged and gone: [1-9]\d* set members, .* The first was ".+" through proxy-\d/);
    },
  );

  test.for([
    [['--faults', 'proxy'], 1, 'Add --proxy'],
    [['--no-durable'], 2, 'needs --proxy'],
    [['--proxy', '--group', 'cache'], 2, "'--proxy' is for a group on this machine"],
    [['--faults', 'store-outage'], 1, 'need --store etcd, consul or kubernetes'],
    [['--html', '/no/such/folder/report.html'], 1, 'Cannot write'],
    [['--redis-server', '/no/such/redis'], 1, 'is not a program'],
    [['--faults', 'flood'], 2, 'one of kill, freeze'],
    [['--duration', '30'], 2, 'write 30s'],
  ])('refuses %j', async ([args, code, message]) => {
    const outcome = await Child.run([process.execPath, await bundle(), 'chaos', ...args], process.env);
    expect(outcome).toMatchObject({ code, stderr: expect.stringContaining(message) });
  });
});
