import { createHash, randomBytes } from 'node:crypto';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, expect } from 'vitest';
import { Group } from '../../src/tools/lab/group.ts';
import { StoreProxy } from '../../src/tools/lab/store-proxy.ts';
import { scenario, troubleOf } from '../support/scenario.ts';
import { bundle } from '../support/shared.ts';
import { startSeaweed } from './seaweed.ts';
import { AOF, backupNow, backups, CONTINUOUS, logged, loseEverything, metric, shipped, useBackups } from './support.ts';

const dir = mkdtempSync(join(tmpdir(), 'autopilot-'));
let seaweed;
beforeAll(async () => void (seaweed = await startSeaweed(dir)));
afterAll(async () => {
  await seaweed?.stop();
  rmSync(dir, { recursive: true, force: true });
});

function inS3(group, { host, port } = seaweed) {
  return {
    AUTOPILOT_BACKUP_URL: `s3://backups/a b/${group.name}/`,
    AUTOPILOT_BACKUP_ENDPOINT: `http://${host}:${port}`,
  };
}

scenario('continuous backup outlasts an outage of the bucket', { size: 1, redisArgs: AOF }, async (group) => {
  const proxy = await StoreProxy.start('127.0.0.1', seaweed);
  try {
    useBackups(group, { ...CONTINUOUS, ...inS3(group, proxy.endpoint) });
    const { primary: host } = await group.start();
    await host.redis('INCR', 'count');
    await shipped(host);

    proxy.interrupt('reset');
    await host.redis('INCR', 'count');
    await host.redis('BGREWRITEAOF');
    await host.redis('INCR', 'count');
    await logged(group, /Cannot write s3:/);
    await expect.poll(() => metric(host, 'backup_lag_seconds')).toBeGreaterThan(2);
    proxy.restore();
    await shipped(host);

    await loseEverything(group);
    proxy.interrupt('reset');
    await host.start();
    expect((await troubleOf(host, 'restore-failed')).reason).toContain('Cannot list s3://backups/a b/');
    proxy.restore();
    await group.settled();
    expect(await host.redis('GET', 'count')).toBe('3');
  } finally {
    proxy.close();
  }
});

scenario('two live groups of one name share a prefix unharmed', { size: 1 }, async (group) => {
  const twin = new Group({ main: await bundle(), name: group.name, size: 1 });
  try {
    await twin.prepare();
    for (const each of [group, twin]) useBackups(each, { ...inS3(group), AUTOPILOT_BACKUP_KEEP: '1' });
    const [{ primary: host }, { primary: other }] = await Promise.all([group.start(), twin.start()]);
    await backupNow(group);
    // More than one part of an upload.
    const large = randomBytes(17 << 20);
    await host.redis('MSET', 'owner', 'group', 'large', large);
    await other.redis('SET', 'owner', 'twin');
    const ids = [await backupNow(group), await backupNow(twin)];
    expect((await backups(group)).map(({ id }) => id)).toEqual(ids);

    await loseEverything(group, { keepRecord: true });
    await group.start();
    expect(await host.redis('GET', 'owner')).toBe('group');
    const digest = await host.redis('EVAL', "return redis.sha1hex(redis.call('GET', 'large'))", 0);
    expect(digest).toBe(createHash('sha1').update(large).digest('hex'));

    const [denied, absent] = await Promise.all([
      group.cli(['backup', 'list'], { AWS_SECRET_ACCESS_KEY: 'not-the-secret' }),
      group.cli(['backup', 'list', '--backup-url', 's3://no-such-bucket']),
    ]);
    for (const { code, stderr } of [denied, absent])
      expect([code, stderr]).toEqual([1, expect.stringMatching(/^Cannot list s3:/)]);
    expect(denied.stderr).not.toContain('not-the-secret');
  } finally {
    await twin.close();
  }
});
