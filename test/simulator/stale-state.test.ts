// An agent may start on a state file that is elections old, as on a full disk, beside a Redis that has kept running.
import { expect, test } from 'vitest';
import { ask } from './faults.ts';
import { Random } from './random.ts';
import { T, World } from './world.ts';

test.each([1, 2, 3])('a primary serves on, and knows whose writes it holds (seed %i)', (seed) => {
  const plan = { size: 3, supervised: false, strict: false, persistence: 'rdb', gentle: false, workMs: 10 };
  const world = new World(new Random(seed), plan, null);
  const hosts = [1, 2, 3].map(() => world.addHost(100));
  for (const host of hosts) host.start();
  world.clients.start();
  world.runFor(5 * T);
  const first = hosts.find(({ redis }) => redis.takesWrites);
  first.jamStateFile();
  for (const to of [hosts.find((host) => host !== first), first]) {
    ask(world, 'switchover', to.name);
    world.runFor(2 * T);
  }
  first.crashAgent();
  expect(first.state.record).toMatchObject({ epoch: 1, primary: { name: first.name } });
  const { refusals } = world.clients;
  first.start();
  world.runFor(2 * T);
  expect(world.clients.refusals).toBe(refusals);

  const { writable, epoch, members } = first.agent.status();
  expect({ writable, epoch }).toEqual({ writable: true, epoch: 3 });
  expect(members.map(({ position }) => position.epoch)).toEqual([3, 3, 3]);
});
