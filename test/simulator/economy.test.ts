// What a failover and a group at rest cost the store, the disks and the peers.
import { expect, test } from 'vitest';
import { SEEDS, serving } from './serving.ts';
import { T } from './world.ts';

test.each(SEEDS)('a crash costs two writes to the store, and no synced file on the old primary (seed %i)', (seed) => {
  const { failOver, all } = serving(seed);
  const old = failOver();
  expect(all('write').map(({ record }) => record.state)).toEqual(['electing', 'serving']);
  expect(all('persist').filter(({ by, durable }) => durable && by === old.name)).toEqual([]);
});

test('every member has the new epoch on disk within T', () => {
  const { world, hosts, failOver } = serving(1);
  failOver();
  world.runFor(T);
  expect(hosts.map(({ syncedState }) => syncedState.record.epoch)).toEqual([2, 2, 2]);
});

test('a member reads the record after 10 T without word from the store, and no sooner', () => {
  const { world, hosts, failOver, all } = serving(1);
  failOver();
  world.runFor(2 * T);
  const lastWriteAtMs = all('write').at(-1).atMs;
  world.runFor(12 * T);
  const reads = all('read').filter(({ atMs }) => atMs > lastWriteAtMs + T);
  expect(reads.map(({ by }) => by).sort()).toEqual(hosts.map(({ name }) => name));
  // The members' clocks drift by up to 5%.
  for (const { atMs } of reads) expect(atMs - lastWriteAtMs).toBeGreaterThan(9.5 * T);
});

test.each(SEEDS)('no member waits for a beat to learn that a replica serves reads again (seed %i)', (seed) => {
  const { world, hosts, failOver } = serving(seed);
  const old = failOver();
  const untilMs = world.clock.nowMs + 5 * T;
  while (!old.agent.status().readable && world.clock.nowMs < untilMs) world.runFor(1);
  world.runFor(T / 20);
  const ofOld = ({ agent }) => agent.status().members.find(({ name }) => name === old.name);
  expect(hosts.map(ofOld)).toMatchObject(hosts.map(() => ({ redis: 'up', linked: true, readable: true })));
});
