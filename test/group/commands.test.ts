import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { outlast, save, scenario, succeed, troubleOf } from '../support/scenario.ts';

describe.concurrent('looking at a group', () => {
  scenario('status, health and the routes tell the roles', {}, async (group) => {
    const { primary, replicas } = await group.start();
    const rows = (await succeed(group, 'status')).split('\n');
    const hasRow = (host, role) => rows.some((row) => row.includes(host.name) && row.includes(role));
    expect([hasRow(primary, 'primary'), ...replicas.map((host) => hasRow(host, 'replica'))]).toEqual([
      true,
      true,
      true,
    ]);
    expect(JSON.stringify(JSON.parse(await succeed(group, 'status', '--json')))).toContain(primary.name);

    const codes = (host) =>
      Promise.all(['/livez', '/readyz', '/primary', '/replica'].map(async (path) => (await host.http(path)).code));
    expect(await codes(primary)).toEqual([200, 200, 200, 503]);
    expect(await codes(replicas[0])).toEqual([200, 200, 503, 200]);
    expect((await primary.cli(['health'])).code).toBe(0);
    await replicas[0].kill();
    expect((await replicas[0].cli(['health', '--live'])).code).not.toBe(0);
  });

  scenario('status tells what it can while the store is down', { store: 'consul', size: 2 }, async (group) => {
    const { primary, replicas } = await group.start();
    group.interruptStore();
    const { stdout, stderr } = await replicas[0].cli(['status']);
    expect(stdout).toMatch(new RegExp(`${primary.name}.*primary`));
    expect(stdout).toMatch(new RegExp(`${replicas[0].name}.*replica`));
    expect(stdout + stderr).toMatch(/consul/i);
  });
});

describe.concurrent('steering a group', () => {
  scenario('switchover picks a target itself, and refuses one that is unknown', { size: 2 }, async (group) => {
    const { replicas } = await group.start();
    const refusal = await group.cli(['switchover', '--to', 'nobody']);
    expect(refusal.code).not.toBe(0);
    expect(refusal.stderr).toContain('nobody');
    await succeed(group, 'switchover');
    expect(await replicas[0].redis('SET', 'key', 1)).toBe('OK');
  });

  scenario('a paused group does not fail over until it is resumed', {}, async (group) => {
    const { primary, replicas, record } = await group.start();
    await succeed(group, 'pause');
    await troubleOf(replicas[0], 'paused');
    await primary.kill();
    await outlast(3);
    for (const replica of replicas) await expect(replica.redis('SET', 'key', 1)).rejects.toThrow(/READONLY/);
    await succeed(group, 'resume');
    expect((await group.settled(replicas)).record.epoch).toBeGreaterThan(record.epoch);
  });

  scenario('failover --force promotes a last survivor, which would not go on by itself', {}, async (group) => {
    const { primary, replicas } = await group.start();
    const [survivor, other] = replicas;
    await primary.redis('SET', 'key', 'kept');
    await waitFor('the write to arrive', () => survivor.redis('GET', 'key'));
    await Promise.all([primary.kill(), other.kill()]);
    expect((await troubleOf(survivor, 'no-quorum')).remedy).toContain('failover --force');
    await expect(survivor.redis('SET', 'key', 1)).rejects.toThrow(/READONLY/);

    await succeed(group, 'failover', '--force', '--to', survivor.name);
    const { record } = await group.settled([survivor]);
    expect(record.history.at(-1)).toMatchObject({ to: survivor.name, cause: 'forced' });
    expect(await survivor.redis('GETSET', 'key', 'new')).toBe('kept');
  });
});

describe.concurrent('when only stale data is left', () => {
  const options = { size: 2, env: { AUTOPILOT_ABSENT_TIMEOUT: '2s' } };

  /** Leaves one member running, with data from before the other's last write. */
  async function leaveStaleSurvivor(group, writeAlone) {
    const { primary, replicas } = await group.start();
    const [stale] = replicas;
    await primary.redis('SET', 'key', 'old');
    await waitFor('the write to arrive', () => stale.redis('GET', 'key'));
    await save(stale);
    await stale.kill();
    await writeAlone(primary);
    await primary.kill();
    await stale.start();
    return stale;
  }

  scenario('the default is a failover that is reported as lossy', options, async (group) => {
    const stale = await leaveStaleSurvivor(group, async (primary) => {
      await group.settled([primary]);
      await primary.redis('SET', 'key', 'new');
    });
    const { record } = await group.settled([stale]);
    expect(record.history.at(-1)).toMatchObject({ to: stale.name, lossy: true });
    expect(await stale.redis('GET', 'key')).toBe('old');
  });

  const strict = { ...options, env: { ...options.env, AUTOPILOT_STRICT: 'true' } };
  scenario('strict mode takes no write without a voter, and waits for a person', strict, async (group) => {
    const stale = await leaveStaleSurvivor(group, async (primary) => {
      await troubleOf(primary, 'no-voter');
      await expect(primary.redis('SET', 'key', 'new')).rejects.toThrow(/NOREPLICAS/);
    });
    expect((await troubleOf(stale, 'would-lose-data')).remedy).toContain('failover --force');
    await outlast(3);
    expect((await stale.status()).role).toBe('parked');

    const blank = await group.join();
    await waitFor('the new member to be known', async () => (await stale.status()).members.length === 3);
    await succeed(group, 'failover', '--force', '--to', stale.name);
    expect((await group.settled([stale, blank])).record.history.at(-1)).toMatchObject({ to: stale.name, lossy: true });
    expect(await stale.redis('GETSET', 'key', 'new')).toBe('old');
  });
});
