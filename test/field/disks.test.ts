import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { expectPromisesKept, failedOver, scenario } from '../support/scenario.ts';
import { holds, mountFor, spread } from './support.ts';

const AOF = ['--appendonly', 'yes'];
const DISK_BYTES = 4 << 20;

const filesIn = (dir) => readdirSync(dir, { recursive: true }).map((name) => join(dir, name));

/** Gives the function that frees the space again. */
function fillDisk(host) {
  const ballast = `/proc/${host.agent.pid}/root${host.dataDir}/ballast`;
  expect(() => writeFileSync(ballast, Buffer.alloc(DISK_BYTES))).toThrow(/ENOSPC/);
  return () => rmSync(ballast);
}

describe.concurrent('disks', () => {
  scenario(
    "a replica's corrupt AOF is set aside, and the replica resyncs",
    { size: 2, redisArgs: AOF },
    async (group) => {
      const { primary, replicas } = await group.start();
      const [replica] = replicas;
      const hasAof = async () =>
        /aof_rewrite_in_progress:0\s+aof_rewrite_scheduled:0/.test(await replica.redis('INFO'));
      await waitFor('the first AOF', hasAof);
      await spread(primary, replicas, 'kept');
      expect(await replica.stop()).toBe(0);
      const file = filesIn(replica.dataDir).find((name) => /(appendonly|incr)\.aof$/.test(name));
      const damaged = readFileSync(file).fill('!', 0, 20);
      writeFileSync(file, damaged);

      await group.start();
      await holds(replica, 'kept');
      const kept = filesIn(join(replica.dataDir, 'autopilot/set-aside')).filter((name) => name.endsWith('.aof'));
      expect(kept.map((name) => readFileSync(name))).toContainEqual(damaged);
    },
  );

  // Small disks need root, as networks do.
  const small = { network: true, redisArgs: AOF };
  scenario('a primary whose disk is full hands over, and is back once there is room', small, async (group) => {
    for (const host of group.hosts) mountFor(host, '-t', 'tmpfs', '-o', `size=${DISK_BYTES}`, 'tmpfs', host.dataDir);
    const before = await group.start();
    const writer = await group.write(10);
    const free = fillDisk(before.primary);
    const serves = async (host) => (await host.status()).writable;
    await waitFor('a handover', async () => (await Promise.all(before.replicas.map(serves))).includes(true));
    expect(await writer.progress()).not.toBe(before.primary.name);
    expect((await before.primary.http('/livez')).code).toBe(200);

    free();
    expect((await failedOver(group, before)).record.history.at(-1).cause).toBe('unfit');
    expect((await expectPromisesKept(group, writer)).lost).toEqual([]);
  });
});
