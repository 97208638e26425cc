import { compareStamps, stampOf, type Request } from '../../src/core/model/record.ts';
import type { Host } from './host.ts';
import type { ModelRedis } from './redis.ts';
import { askForPromotion, startCopy, startNamesake } from './strangers.ts';
import { T, type World } from './world.ts';

/** Does its harm, and gives the way to undo it. */
export type Fault = (world: World, host: Host) => (() => void) | void;

const MAX_SIZE = 5;

export const present = (world: World) => world.hosts.filter((host) => !host.retired);

/** What the command line does. */
export function ask(world: World, kind: Request['kind'], to: string | null): void {
  const { record } = world.store.snapshot;
  if (!record || record.request || world.store.down) return;
  world.store.put({ ...record, revision: record.revision + 1, request: { id: world.newId(), kind, to } });
}

function setPaused(world: World, paused: boolean): void {
  const { record } = world.store.snapshot;
  if (record && record.paused !== paused) world.store.put({ ...record, revision: record.revision + 1, paused });
}

function reboot(world: World, host: Host): () => void {
  host.powerOff();
  return () => {
    if (!host.powered && world.random.chance(0.3)) host.address = world.newAddress();
    host.start();
  };
}

function cut(pairs: [Host, Host][]): () => void {
  for (const [from, to] of pairs) if (from !== to) from.cutFrom.add(to);
  return () => pairs.forEach(([from, to]) => from.cutFrom.delete(to));
}

function split(world: World, side: Host[]): () => void {
  const others = world.hosts.filter((host) => !side.includes(host));
  return cut(
    side.flatMap((a) =>
      others.flatMap((b): [Host, Host][] => [
        [a, b],
        [b, a],
      ]),
    ),
  );
}

function isolate(world: World, host: Host): () => void {
  const mend = split(world, [host]);
  host.cutFromStore = true;
  return () => {
    host.cutFromStore = false;
    mend();
  };
}

function freeze(host: Host, { agent, redis }: Partial<Pick<Host, 'agent' | 'redis'>>): () => void {
  if (agent) agent.frozen = true;
  if (redis) redis.frozen = true;
  return () => host.thaw();
}

/** A store that forgets what no running member knows is beyond any protocol, so it forgets only what all have seen. */
function isKnownToAll(world: World): boolean {
  const { record } = world.store.snapshot;
  const knows = ({ agent, state }: Host) =>
    agent && state?.record && compareStamps(stampOf(state.record), stampOf(record!)) === 0;
  const isAnyRunning = world.hosts.some(({ agent }) => agent && !agent.frozen);
  return (
    record?.state === 'serving' &&
    isAnyRunning &&
    world.hosts.every((host) => knows(host) || (host.retired && !host.agent))
  );
}

/** For the same reason, no volume is lost while the store has yet to get its record back. */
function isBehind({ store }: World): boolean {
  return !store.snapshot.record || store.hasForgotten || store.snapshot.record.restored;
}

/** Nor does a newcomer start that would found the group afresh, as founding.test.ts shows one doing. */
function hasRoom(world: World): boolean {
  const { store, plan, hosts } = world;
  const canRestore = ({ agent, cutFromStore }: Host) => agent && !agent.frozen && !cutFromStore;
  return present(world).length < MAX_SIZE && !(plan.size === 1 && store.hasForgotten && !hosts.some(canRestore));
}

export const PLANNED: Record<string, Fault> = {
  switchover: (world, host) => ask(world, 'switchover', world.random.chance(0.5) ? host.name : null),
  SIGTERM: (_, host) => host.terminate(),
  'SIGTERM for all': (world) => {
    for (const host of world.hosts) world.clock.after(world.random.span(0.1, 200), () => host.terminate());
  },
  join: (world) => {
    if (hasRoom(world)) world.addHost(100).start();
  },
  leave: (world, host) => {
    if (!host.agent || !present(world).some((other) => other !== host && other.priority > 0)) return;
    // A member that leaves with the only copy takes the data along.
    const ready = (other: Host) => other.agent?.status().ready && !other.agent.stopping;
    if (world.plan.gentle && !present(world).every(ready)) return;
    host.retired = true;
    host.terminate();
  },
  'failing health hook': (_, { agent }) => {
    agent?.observe({ kind: 'fitness', unfit: 'its hook fails' });
    return () => agent?.observe({ kind: 'fitness', unfit: null });
  },
  maintenance: (_, { agent }) => {
    agent?.observe({ kind: 'maintenance', on: true });
    return () => agent?.observe({ kind: 'maintenance', on: false });
  },
  'settings are reloaded': (world, host) => {
    if (host.priority > 0) host.priority = world.random.pick([50, 100, 200]);
    host.agent?.observe({ kind: 'reconfigured', options: host.options(host.agent.incarnation) });
  },
  promotion: (world) => askForPromotion(world, world.newId()),
};

export const UNPLANNED: Record<string, Fault> = {
  'Redis crashes': (_, host) => host.crashRedis(),
  'Redis is back blank at once': (_, host) => {
    host.crashRedis(0.01);
    host.disk.snapshot = null;
  },
  'agent crashes': (_, host) => {
    host.crashAgent();
    return () => host.start();
  },
  'power fails': reboot,
  'power fails everywhere': (world) => {
    const starts = present(world).map((host) => reboot(world, host));
    return () => starts.forEach((start) => world.clock.after(world.random.span(1, T), start));
  },
  'volume is wiped': (world, host) => {
    if (isBehind(world)) return;
    const start = reboot(world, host);
    host.replaceVolume({ snapshot: null, state: null });
    return start;
  },
  'volume will be rolled back to now': (world, host) => {
    host.redis?.save();
    const volume = { snapshot: host.disk.snapshot, state: host.state };
    return () => {
      if (isBehind(world)) return;
      const start = reboot(world, host);
      host.replaceVolume(volume);
      start();
    };
  },
  'files are replaced after a clean stop': (_, host) => {
    host.terminate();
    host.afterStop = () => host.replaceFiles();
  },
  'state file cannot be written': (_, host) => {
    host.jamStateFile();
    return () => host.freeStateFile();
  },
  'member with foreign keys joins': (world) => {
    if (!hasRoom(world) || !world.checkers.newest?.primary) return;
    const host = world.addHost(100);
    const data = { before: null, keys: 1, offset: 1e6, by: null, epoch: 0, atMs: 0 };
    world.checkers.foreign.push(data);
    host.disk.snapshot = {
      data,
      missing: [],
      replId: world.plan.persistence === 'aof' ? null : world.newId(),
      offset: data.offset,
    };
    host.start();
  },
  'agent freezes': (_, host) => freeze(host, { agent: host.agent }),
  'agent freezes and is cut off, until the election': (world, host) => {
    const thaw = freeze(host, { agent: host.agent });
    const mend = split(world, [host]);
    world.store.onWrite = () => {
      world.store.onWrite = null;
      world.clock.after(world.random.span(2, 20), () => {
        mend();
        world.onChange();
      });
    };
    return () => {
      mend();
      thaw();
    };
  },
  'Redis freezes': (_, host) => freeze(host, { redis: host.redis }),
  'host freezes': (_, host) => freeze(host, host),
  'cut from peers': (world, host) => split(world, [host]),
  'cut from peers and store': isolate,
  'Redis crashes, and a writer is cut off as its write lands': (world, host) => {
    let mend = () => void (world.store.onWrite = null);
    world.store.onWrite = (writer) => {
      if (world.random.chance(0.7)) return;
      mend();
      world.tell('fault', `${writer.host.name} is cut off`);
      mend = isolate(world, writer.host);
      world.onChange();
    };
    host.crashRedis(10);
    return () => mend();
  },
  'hears nobody, and is cut off as it gets its lease back': (world, host) => {
    let mend = cut(world.hosts.map((other) => [other, host]));
    let over = false;
    world.clock.after(world.random.between(1.2 * T, 1.8 * T), () => {
      if (over) return;
      mend();
      world.onWritable = () => {
        world.onWritable = null;
        if (!over) mend = isolate(world, host);
        world.onChange();
      };
    });
    return () => {
      over = true;
      mend();
    };
  },
  'group splits': (world, host) => split(world, [host, world.random.pick(world.hosts)]),
  'one-way cuts': (world) => cut([0, 1, 2].map(() => [world.random.pick(world.hosts), world.random.pick(world.hosts)])),
  'hears nobody': (world, host) => cut(world.hosts.map((other) => [other, host])),
  'network delays': (world, host) => {
    host.extraDelayMs = world.random.span(5, 1.5 * T);
    return () => void (host.extraDelayMs = 0);
  },
  'cut from store': (_, host) => {
    host.cutFromStore = true;
    return () => void (host.cutFromStore = false);
  },
  'store is down': ({ store }) => {
    store.down = true;
    return () => void (store.down = false);
  },
  'store loses and delays messages': ({ store, random }) => {
    store.flakiness = random.between(0.1, 0.5);
    return () => void (store.flakiness = 0);
  },
  'record is deleted': (world) => {
    if (isKnownToAll(world)) world.store.forget();
  },
  'record is rolled back': (world) => {
    if (isKnownToAll(world)) world.store.forget(world.random.pick(world.store.past));
  },
  'REPLICAOF by hand': (world, { redis }) => {
    if (!redis || redis.loading || redis.frozen) return;
    redis.replicaOf(redis.upstream ? null : { host: world.random.pick(world.hosts).address, port: 6379 });
  },
  pause: (world) => {
    setPaused(world, true);
    return () => setPaused(world, false);
  },
  'forced failover': (world, host) => ask(world, 'failover', host.name),
  restore: (world) => {
    const { record } = world.store.snapshot;
    if (record?.state !== 'serving' || record.standby) return;
    const redis = world.hosts.find(({ name }) => name === record.primary.name)?.redis;
    if (redis?.data) world.backup ??= backupOf(redis);
    ask(world, 'restore', record.primary.name);
  },
  'disk hangs': (_, host) => {
    if (host.redis) host.hungDisk ??= { killed: false };
    return freeze(host, { redis: host.redis });
  },
  'script runs on': (world, host) => runScript(host, world.random.chance(0.5)),
  'Redis has no room for its agent': (world, host) => {
    host.lockedOut = host.redis !== null;
    return () => letIn(world, host);
  },
  'Redis port is blocked': (_, host) => {
    host.portBlocked = true;
    return () => void (host.portBlocked = false);
  },
  'replica skips a write': (world, { redis }) => {
    if (redis?.upstream) redis.skipsNext = true;
    world.clients.write();
  },
  'replica applies nothing': (world, { redis }) => {
    if (redis?.upstream && !world.store.snapshot.record?.standby)
      redis.stalled = world.random.pick(['paused', 'for good']);
  },
  'full syncs fail': (_, { redis }) => {
    if (redis) redis.failsSyncs = true;
    return () => void (redis && (redis.failsSyncs = false));
  },
};

/** These harm no member, so they must change nothing for the group. */
export const STRANGERS: Record<string, Fault> = {
  'namesake starts': (world, host) => {
    const { random, store } = world;
    // A name that is not listed is anyone's.
    if (!store.snapshot.record?.members.some((member) => member.name === host.name) || !host.agent?.status().record)
      return;
    return startNamesake(world, host, {
      copiesDisk: random.chance(0.5),
      knowsSecret: random.chance(0.7),
      isApart: random.chance(0.3),
    });
  },
  'group is copied': (world) => {
    const { random } = world;
    if (world.everyHost.length > 2 * MAX_SIZE) return;
    const hasRecord = random.chance(0.7);
    const hosts = startCopy(world, {
      hasRecord,
      hasVolumes: !hasRecord || random.chance(0.5),
      home: random.pick(['drill', undefined]),
    });
    return () => hosts.forEach((host) => world.removeStranger(host));
  },
};

export function runScript(host: Host, hasWritten: boolean): (() => void) | void {
  const { redis } = host;
  if (!redis || redis.frozen || redis.loading) return;
  redis.script = { hasWritten };
  return freeze(host, { redis });
}

function letIn(world: World, host: Host): void {
  if (host.lockedOut) host.impairedAtMs = world.clock.nowMs;
  host.lockedOut = false;
}

/** Ends every fault. */
export function mendAll(world: World): void {
  world.mishaps = world.store.flakiness = 0;
  world.store.down = false;
  world.store.onWrite = null;
  setPaused(world, false);
  for (const host of world.hosts) {
    host.cutFrom.clear();
    host.cutFromStore = host.portBlocked = false;
    host.extraDelayMs = 0;
    letIn(world, host);
    if (host.redis) host.redis.skipsNext = false;
    host.thaw();
    host.freeStateFile();
    if (host.retired && !host.agent) host.powerOff();
    host.start();
  }
}

export function backupOf({ data, missing, epoch, offset, world }: ModelRedis): NonNullable<World['backup']> {
  return { name: 'backup', data, missing, epoch, offset, atMs: world.clock.nowMs };
}
