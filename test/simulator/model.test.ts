// The simulator's verdicts are worth only as much as its Redis, so the same cases run against the model and the real thing.
import { describe, expect, test } from 'vitest';
import { FENCED, NO_USER, PARKING } from '../../src/core/model/redis.ts';
import { modelRig, realRig } from './rigs.ts';

const USER = 'autopilot:replica:1:m:1';
const parked = { kind: 'parked' };
const primary = (more = {}) => {
  return { kind: 'primary', groupId: 'g', users: [USER], minReplicas: 0, maxLagSeconds: 10, pauseMs: 0, ...more };
};
const replicaOf = ({ endpoint }, user = USER) => ({ kind: 'replica', groupId: 'g', upstream: endpoint, user });

describe.each([
  ['the model', modelRig],
  ['real Redis', realRig],
])('%s', (_, createRig) => {
  /** A primary and its replicas, all with the same two keys. */
  async function group(replicaCount = 1, persistence = 'rdb') {
    const rig = createRig();
    const a = await rig.start(persistence);
    const replicas = [];
    await a.to(primary());
    await a.write();
    while (replicas.length < replicaCount) {
      const replica = await rig.start(persistence);
      await replica.to(replicaOf(a));
      await rig.eventually(replica.view, { linked: true, keys: 1 });
      replicas.push(replica);
    }
    await a.write();
    expect(await a.confirmations()).toBe(replicaCount);
    const { replId, offset } = await a.view();
    for (const replica of replicas) await rig.eventually(replica.view, { replId, offset, keys: 2 });
    return { ...rig, a, b: replicas[0], c: replicas[1], replId, offset };
  }

  test('is born parked and blank, and takes no write', async () => {
    const redis = await createRig().start();
    const born = { role: 'replica', upstream: PARKING, user: NO_USER, offset: 0, resumable: false, previous: null };
    expect(await redis.view()).toMatchObject(born);
    expect(await redis.write()).toBe(false);
  });

  test('stays at offset 0 until its first replica, and then changes its id', async () => {
    const { start, eventually } = createRig();
    const [a, b] = [await start(), await start()];
    await a.to(primary());
    await a.write();
    const before = await a.view();
    expect(before).toMatchObject({ offset: 0, keys: 1 });
    await b.to(replicaOf(a));
    await eventually(b.view, { linked: true, keys: 1, previous: null });
    expect((await a.view()).replId).not.toBe(before.replId);
    expect((await b.view()).replId).toBe((await a.view()).replId);
  });

  test('keeps its position when parked, confirms nothing more, and resumes', async () => {
    const { a, b, replId, offset, eventually } = await group();
    await b.to(parked);
    await eventually(a.view, { replicas: [] });
    await a.write();
    expect(await a.confirmations()).toBe(0);
    expect(await b.view()).toMatchObject({ replId, offset, keys: 2, linked: false, resumable: true });
    await b.to(replicaOf(a));
    await eventually(b.view, { keys: 3 });
    expect(await a.fullSyncs()).toBe(1);
  });

  test('is followed by partial resync after a promotion, by the old primary too', async () => {
    const { a, b, c, replId, offset, eventually } = await group(2);
    for (const redis of [a, b, c]) await redis.to(parked);
    await b.to(primary());
    const promoted = await b.view();
    expect(promoted).toMatchObject({ offset, previous: { replId, offset } });
    for (const redis of [a, c]) {
      await redis.to(replicaOf(b));
      await eventually(redis.view, { linked: true, replId: promoted.replId, previous: { replId, offset } });
    }
    expect(await b.fullSyncs()).toBe(0);
  });

  test('loses by full sync what it has beyond its new primary', async () => {
    const { a, b, eventually } = await group();
    await b.to(parked);
    await a.write();
    await a.to(parked);
    await b.to(primary());
    await a.to(replicaOf(b));
    await eventually(a.view, { linked: true, keys: 2, previous: null });
    expect(await b.fullSyncs()).toBe(1);
  });

  test('refuses writes when fenced, and when the backstop has no replica', async () => {
    const { a, b, eventually } = await group();
    await a.to(primary({ minReplicas: FENCED }));
    expect(await a.write()).toBe(false);
    await a.to(primary({ minReplicas: 1 }));
    expect(await a.write()).toBe(true);
    await b.to(parked);
    await eventually(a.view, { replicas: [] });
    expect(await a.write()).toBe(false);
  });

  test('cuts a replica whose user is deleted, and lets no unknown user or parked server sync', async () => {
    const { a, b, c, eventually, letDial } = await group(2);
    await a.to(primary({ users: [] }));
    await eventually(b.view, { linked: false });
    await c.to(parked);
    await a.write();
    await letDial();
    expect(await b.view()).toMatchObject({ linked: false, keys: 2 });
    await b.to(replicaOf(c));
    await letDial();
    expect(await b.view()).toMatchObject({ linked: false });
  });

  test('comes back from a snapshot with its id and offset, and resumes', async () => {
    const { a, b, replId, offset, eventually } = await group();
    const { runId } = await b.view();
    await b.save();
    await a.write();
    const again = await b.crashAndRestart();
    expect(await again.view()).toMatchObject({ replId, offset, keys: 2, resumable: true, upstream: PARKING });
    expect((await again.view()).runId).not.toBe(runId);
    await again.to(replicaOf(a));
    await eventually(again.view, { keys: 3 });
    expect(await a.fullSyncs()).toBe(1);
  });

  test('comes back with no id from an append-only file', async () => {
    const { a, replId } = await group(1, 'aof');
    const view = await (await a.crashAndRestart()).view();
    expect(view).toMatchObject({ keys: 2, appendOnly: true, resumable: false });
    expect(view.replId).not.toBe(replId);
  });

  test('comes back with no id from the snapshot of a primary that never had a replica', async () => {
    const a = await createRig().start();
    await a.to(primary());
    await a.write();
    await a.save();
    const { replId } = await a.view();
    const view = await (await a.crashAndRestart()).view();
    expect(view).toMatchObject({ keys: 1, offset: 0, resumable: false });
    expect(view.replId).not.toBe(replId);
  });
});
