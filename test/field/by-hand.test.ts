import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect } from 'vitest';
import { waitFor } from '../../src/tools/lab/wait.ts';
import { expectPromisesKept, failedOver, outlast, scenario, succeed, troubleOf } from '../support/scenario.ts';
import { becomes, holds, spread } from './support.ts';

const follow = (host, other) => host.redis('REPLICAOF', other.host, other.redisPort);

describe.concurrent('REPLICAOF typed by hand', () => {
  scenario('is undone, whether it makes a second primary or a ring', {}, async (group) => {
    const { primary, replicas } = await group.start();
    const writer = await group.write(10);
    await replicas[0].redis('REPLICAOF', 'NO', 'ONE');
    await becomes(replicas[0], 'master_port', String(primary.redisPort));
    await group.settled();

    await follow(replicas[0], replicas[1]);
    await follow(primary, replicas[0]);
    await writer.progress();
    await expectPromisesKept(group, writer);
    const after = await group.settled();
    for (const replica of after.replicas) await becomes(replica, 'master_port', String(after.primary.redisPort));
  });

  scenario('stays while the group is paused', {}, async (group) => {
    const { primary, replicas } = await group.start();
    await spread(primary, replicas, 'kept');
    await succeed(group, 'pause');
    for (const host of group.hosts) await troubleOf(host, 'paused');
    await replicas[0].redis('REPLICAOF', 'NO', 'ONE');
    await follow(replicas[1], replicas[0]);
    await outlast(2);
    expect(await replicas[0].info('role')).toBe('master');
    expect(await replicas[1].info('master_port')).toBe(String(replicas[0].redisPort));

    await succeed(group, 'resume');
    expect((await group.settled()).primary.name).toBe(primary.name);
    await spread(primary, replicas, 'resumed');
  });
});

describe.concurrent('on the primary, and then a restart:', () => {
  scenario('CONFIG REWRITE', { mode: 'sidecar' }, async (group) => {
    const before = await group.start();
    const { primary } = before;
    const writer = await group.write(10);
    await primary.redis('CONFIG', 'REWRITE');
    // With its agent frozen, only the way that it was started keeps it from taking writes.
    primary.freeze('agent');
    const runId = await primary.info('run_id');
    primary.killRedis();
    await waitFor('Redis to restart', async () => (await primary.info('run_id')) !== runId);
    expect(await primary.info('role')).toBe('slave');
    primary.thaw();
    await failedOver(group, before);
    await expectPromisesKept(group, writer);
  });

  scenario('ACL LOAD', {}, async (group) => {
    const file = join(group.dir, 'users.acl');
    writeFileSync(file, 'user default on nopass ~* &* +@all\n');
    for (const host of group.hosts) host.plan.redisArgs = ['--aclfile', file];
    const { primary, replicas } = await group.start();
    const writer = await group.write(10);
    await primary.redis('ACL', 'LOAD');
    await waitFor('the replicas to be let in again', async () => (await primary.redis('ACL', 'USERS')).length > 3);
    await waitFor('a write to reach them', () => spread(primary, replicas, 'after').then(() => true));
    const before = await group.settled();
    before.primary.killRedis();
    await failedOver(group, before);
    await expectPromisesKept(group, writer);
  });

  scenario('FLUSHALL, which a member with the old keys does not undo', {}, async (group) => {
    const { primary, replicas } = await group.start();
    const [stale, current] = replicas;
    await spread(primary, replicas, 'flushed');
    expect(await stale.stop()).toBe(0);
    await group.settled([primary, current]);
    await primary.redis('FLUSHALL');
    await holds(current, null);
    expect(await Promise.all([primary.stop(), current.stop()])).toEqual([0, 0]);

    expect((await group.start()).record.lossyEpoch).toBe(0);
    for (const host of group.hosts) expect(await host.redis('DBSIZE')).toBe(0);
  });
});
