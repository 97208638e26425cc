// The limit of founding: a newcomer that can learn nothing of a group cannot tell it from none at all.
import { expect, test } from 'vitest';
import { Random } from './random.ts';
import { T, World } from './world.ts';

function alone() {
  const plan = { size: 1, supervised: false, strict: false, persistence: 'rdb', gentle: false, workMs: 10 };
  const world = new World(new Random(1), plan, null);
  const first = world.addHost(100);
  first.start();
  world.runFor(3 * T);
  return { world, first };
}

/** A lone primary loses its agent and its record, and then a newcomer starts. */
function orphaned(bootstrapExpect) {
  const { world, first } = alone();
  first.crashAgent();
  world.store.forget();
  world.plan.size = bootstrapExpect;
  const newcomer = world.addHost(100);
  newcomer.start();
  return { world, first, newcomer };
}

test('a newcomer that expects no other member founds a second group beside an orphaned primary', () => {
  expect(() => orphaned(1).world.runFor(5 * T)).toThrow(/^P1/);
});

test('one that expects two waits, and joins once the agent is back', () => {
  const { world, first, newcomer } = orphaned(2);
  world.runFor(60 * T);
  expect([first.redis.takesWrites, newcomer.redis.takesWrites]).toEqual([true, false]);
  expect(newcomer.agent.status().troubles.map(({ code }) => code)).toEqual(['awaiting-members']);
  first.start();
  world.runFor(10 * T);
  expect(newcomer.agent.status()).toMatchObject({ role: 'replica', ready: true, primary: { name: first.name } });
});

test('one that finds the record rolled back to its founding learns better from a primary without a store', () => {
  const { world, first } = alone();
  first.cutFromStore = true;
  world.store.forget(world.store.past[0]);
  const newcomer = world.addHost(100);
  newcomer.start();
  world.runFor(5 * T);
  expect(newcomer.redis.takesWrites).toBe(false);
  first.cutFromStore = false;
  world.onChange();
  world.runFor(15 * T);
  expect(newcomer.agent.status()).toMatchObject({ role: 'replica', ready: true, primary: { name: first.name } });
});
