import { expect, vi } from 'vitest';
import { Random } from './random.ts';
import { T, World } from './world.ts';

export const SEEDS = Array.from({ length: 20 }, (_, at) => at + 1);

/** A healthy group of three. `all` gives what its agents do from now on. */
export function serving(seed) {
  const plan = { size: 3, supervised: true, strict: false, persistence: 'rdb', gentle: false, workMs: 10 } as const;
  const world = new World(new Random(seed), plan, null);
  const hosts = [1, 2, 3].map(() => world.addHost(100));
  for (const host of hosts) host.start();
  world.runFor(5 * T + world.random.between(0, T));
  const actions = [];
  for (const { agent, name } of hosts) {
    const perform = agent.perform.bind(agent);
    vi.spyOn(agent, 'perform').mockImplementation((action) => {
      actions.push({ ...action, by: name, atMs: world.clock.nowMs });
      perform(action);
    });
  }
  const primary = () => hosts.find(({ redis }) => redis?.takesWrites);
  const failOver = () => {
    const [old, atMs] = [primary(), world.clock.nowMs];
    // A supervisor lets the election go first.
    old.crashRedis(T / 2);
    while (!primary() && world.clock.nowMs < atMs + T) world.runFor(1);
    expect(primary()).toBeDefined();
    return old;
  };
  return { world, hosts, primary, failOver, all: (kind) => actions.filter((action) => action.kind === kind) };
}
