/** The model Redis and the real one, behind the same few verbs. */
import { expect } from 'vitest';
import { PARKED, startRedis, steer } from '../redis/bare-redis.ts';
import { Random } from './random.ts';
import { ModelRedis } from './redis.ts';
import { World } from './world.ts';

export function modelRig() {
  const plan = { size: 0, supervised: true, strict: false, persistence: 'rdb', gentle: false, workMs: 10 } as const;
  const world = new World(new Random(1), plan, null);
  const start = async (persistence = 'rdb', host = world.addHost(100)) => {
    host.disk = { ...host.disk, persistence };
    const redis = (host.redis = new ModelRedis(world, { host: host.address, port: 6379 }, host.disk));
    world.runFor(20);
    return {
      endpoint: redis.endpoint,
      view: async () => redis.view(),
      to: async (desired) => void redis.steer(desired),
      write: async () => redis.takesWrites && redis.write() !== null,
      confirmations: async () => {
        world.runFor(20);
        return redis.links.filter((link) => link.ackedKeys >= redis.data.keys).length;
      },
      fullSyncs: async () => redis.fullSyncs,
      save: async () => redis.save(),
      crashAndRestart: () => {
        redis.exit();
        return start(persistence, host);
      },
    };
  };
  const eventually = async (read, expected) => {
    world.runFor(3000);
    expect(await read()).toMatchObject(expected);
  };
  return { start, eventually, letDial: async () => world.runFor(1500) };
}

export function realRig() {
  const start = async (persistence = 'rdb', dir?: string) => {
    const settings = ['--appendonly', persistence === 'aof' ? 'yes' : 'no', '--repl-ping-replica-period', '3600'];
    const server = await startRedis([
      ...PARKED,
      ...settings,
      '--appendfsync',
      'always',
      ...(dir ? ['--dir', dir] : []),
    ]);
    const agent = steer(server.endpoint);
    const client = server.connect({ commandTimeout: 20_000 });
    let keys = 0;
    await agent.to({ kind: 'parked' });
    return {
      endpoint: server.endpoint,
      view: agent.view,
      to: async (desired) => void (await agent.to(desired)),
      write: () =>
        client.set(`${server.endpoint.port}:${++keys}`, 1).then(
          () => true,
          () => false,
        ),
      confirmations: async () => {
        const { replicas } = await agent.view();
        return client.wait(Math.max(1, replicas.length), replicas.length > 0 ? 0 : 50);
      },
      fullSyncs: async () => Number(/sync_full:(\d+)/.exec(await client.info('stats'))[1]),
      save: async () => void (await client.save()),
      crashAndRestart: async () => {
        await server.kill();
        return start(persistence, dir ?? server.dir);
      },
    };
  };
  const eventually = (read, expected) => expect.poll(read).toMatchObject(expected);
  // A refused replica dials again after a second, and nothing shows that it has.
  return { start, eventually, letDial: () => new Promise((resolve) => setTimeout(resolve, 1500)) };
}
