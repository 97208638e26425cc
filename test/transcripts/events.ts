/** What a transcript can say. Each of the simulator's faults is an event too, written as `m0: Redis crashes`. */
import { describePosition } from '../../src/core/model/position.ts';
import { forked } from '../../src/core/model/transitions.ts';
import { PLANNED, UNPLANNED, ask, backupOf, runScript } from '../simulator/faults.ts';
import type { Host } from '../simulator/host.ts';
import { ModelRedis } from '../simulator/redis.ts';
import { askForPromotion, followWithSource, reopenSource, startCopy, startNamesake } from '../simulator/strangers.ts';
import { T, type World } from '../simulator/world.ts';

export interface Stage {
  readonly world: World;
  /** The kinds of decision that are left out. */
  readonly hidden: Set<string>;
  /** How to end each event that lasts. */
  readonly endings: Map<string, () => void>;
  /** When the last event happened. Decisions are timed from there. */
  sinceMs: number;
  print(line: string): void;
}

type Happen = (stage: Stage, ...words: string[]) => (() => void) | void;

const hostOf = ({ world }: Stage, label: string) => world.everyHost.find((host) => host.label === label)!;

function printStatus({ world, print }: Stage): void {
  for (const { label, agent, redis } of world.everyHost.filter((host) => host !== world.source)) {
    const { role = 'no agent', ready, handingOver, troubles = [] } = agent?.status() ?? {};
    const lacks = redis?.missing.length ? 'lacks a write' : '';
    const facts = [
      role,
      redis?.takesWrites ? 'takes writes' : redis && !redis.upstream && !redis.frozen && 'refuses writes',
      ready && 'ready',
      handingOver && 'handing over',
      lacks,
      ...troubles.map(({ code }) => code),
    ];
    print(`${label.padEnd(3)}  ${facts.filter(Boolean).join(', ')}`);
  }
  const { outcome } = world.store.snapshot.record!;
  if (outcome) print(`the last request ${outcome.ok ? 'succeeded' : 'failed'}: ${outcome.reason}`);
}

function printRemedies({ world, print }: Stage): void {
  for (const { label, agent } of world.hosts) {
    for (const { code, remedy } of agent?.status().troubles ?? []) print(`${label.padEnd(3)}  ${code}: ${remedy}`);
  }
}

function printRoster({ world, print }: Stage): void {
  const { epoch, members, roster, floor } = world.store.snapshot.record!;
  const standingOf = (name: string) => roster.find((entry) => entry.name === name)?.standing ?? 'not on the roster';
  const replicas = members.filter(({ name }) => name !== world.checkers.newest?.primary?.name);
  print(`epoch ${epoch}, with the floor at ${describePosition(floor)}`);
  for (const { name } of replicas) print(`${name.padEnd(3)}  ${standingOf(name)}`);
}

/** A worker that waits for a job is a blocked client. */
function setWorker(host: Host, isWaiting: boolean): void {
  const redis = host.redis!;
  redis.view = () => ({ ...ModelRedis.prototype.view.call(redis), blockedClients: Number(isWaiting) });
}

function giveKeys(stage: Stage, label: string, keys: string): void {
  const data = { before: null, keys: Number(keys), offset: 1, by: null, epoch: 0, atMs: 0 };
  hostOf(stage, label).disk.snapshot = { data, missing: [], replId: null, offset: 0 };
}

function harm(stage: Stage, label: string, kind: string): (() => void) | void {
  const fault = PLANNED[kind] ?? UNPLANNED[kind];
  if (!fault) throw new Error(`No such fault: ${kind}`);
  stage.world.checkers.isUnharmed = false;
  return fault(stage.world, hostOf(stage, label));
}

function withdrawAsItResigns(stage: Stage, label: string): void {
  const { world } = stage;
  const isResigning = () => hostOf(stage, label).agent!.status().reason.startsWith('resigning');
  for (let waitedMs = 0; !isResigning() && waitedMs < T; waitedMs++) world.runFor(1);
  const record = world.store.snapshot.record!;
  world.store.put({ ...record, revision: record.revision + 1, request: null });
}

export const EVENTS: [RegExp, Happen][] = [
  [/^wait ([\d.]+) T$/, ({ world }, timeouts) => world.runFor(Number(timeouts) * T)],
  [/^status$/, printStatus],
  [/^roster$/, printRoster],
  [/^remedies$/, printRemedies],
  [
    /^keys$/,
    ({ world, print }) => print(world.hosts.map(({ name, redis }) => `${name} has ${redis!.view().keys}`).join(', ')),
  ],
  [
    /^(m\d): Redis is told by hand to follow (m\d)$/,
    (stage, label, other) => void hostOf(stage, label).redis!.replicaOf(hostOf(stage, other).redis!.endpoint),
  ],
  [/^show how Redis is steered$/, ({ hidden }) => void hidden.delete('steer')],
  [/^end of (.*)$/, ({ endings }, event) => endings.get(event)!()],
  [/^the store loses the record$/, ({ world }) => world.store.forget()],
  [
    /^the store goes back (\d) writes$/,
    ({ world: { store } }, count) => store.forget(store.past.at(-1 - Number(count))),
  ],
  [/^the store is down$/, (stage) => harm(stage, 'm0', 'store is down')],
  [/^a member joins$/, (stage) => harm(stage, 'm0', 'join')],
  [/^a member with foreign keys joins$/, (stage) => harm(stage, 'm0', 'member with foreign keys joins')],
  [/^a client writes$/, ({ world }) => world.clients.write()],
  [/^failover --force --to (m\d)$/, (stage, label) => harm(stage, label, 'forced failover')],
  [
    /^(m\d): (.*), as its next write lands$/,
    (stage, label, fault) => {
      const { store } = stage.world;
      let mend = () => {};
      store.onWrite = ({ host }) => {
        if (host.label !== label) return;
        store.onWrite = null;
        mend = harm(stage, label, fault)!;
      };
      return () => mend();
    },
  ],
  [/^(m\d): a worker (waits for|has) a job$/, (stage, label, how) => setWorker(hostOf(stage, label), how !== 'has')],
  [
    /^(m\d): a proxy (is busy|has finished)$/,
    (stage, label, how) => hostOf(stage, label).agent!.observe({ kind: 'proxies', busy: Number(how === 'is busy') }),
  ],
  [/^(m\d): has (\d+) keys on its disk$/, giveKeys],
  [/^clients stop writing$/, ({ world }) => void (world.clients.writing = false)],
  [/^(switchover|restore|hold|demote)(?: to (m\d))?$/, ({ world }, kind, to = null) => ask(world, kind, to)],
  [
    /^a backup is taken(, by a clock that is an hour ahead)?$/,
    (stage, isAhead) => {
      const backup = backupOf(hostOf(stage, 'm0').redis!);
      stage.world.backup = { ...backup, atMs: backup.atMs + (isAhead ? 3_600_000 : 0) };
    },
  ],
  [
    /^the bucket is (down|slow)$/,
    ({ world }, how) => {
      world.bucket = how as World['bucket'];
      return () => void (world.bucket = 'up');
    },
  ],
  [/^(m\d): Redis is promoted by hand$/, (stage, label) => hostOf(stage, label).redis!.replicaOf(null)],
  [
    /^(m\d): its snapshot file is replaced by a later one with as many keys$/,
    (stage, label) => {
      const { disk } = hostOf(stage, label);
      disk.snapshot = { ...disk.snapshot!, offset: disk.snapshot!.offset + 30, atMs: stage.world.clock.nowMs };
    },
  ],
  [/^(m\d): has no room to set data aside$/, (stage, label) => void (hostOf(stage, label).disk.lacksRoom = true)],
  [/^(m\d): Redis saves$/, (stage, label) => hostOf(stage, label).redis!.save()],
  [/^the request is withdrawn as (m\d) resigns$/, withdrawAsItResigns],
  [/^promote$/, ({ world }) => askForPromotion(world, 'promotion')],
  [/^the source replicates from (m\d)$/, (stage, label) => followWithSource(stage.world, hostOf(stage, label))],
  [
    /^the source stalls$/,
    ({ world }) => {
      const redis = Object.assign(world.source!.redis!, { stalled: 'paused' });
      return () => void (redis.stalled = null);
    },
  ],
  [/^the source is reopened$/, ({ world }) => reopenSource(world)],
  [
    /^a namesake of (m\d) starts(.*)$/,
    (stage, label, how) =>
      startNamesake(stage.world, hostOf(stage, label), {
        copiesDisk: how.includes('copied disk'),
        knowsSecret: !how.includes('another secret'),
        isApart: how.includes('another network'),
      }),
  ],
  [
    /^a newcomer starts, with another secret$/,
    ({ world }) => Object.assign(world.addStranger('m9', 'm9'), { secret: 'theirs' }).start(),
  ],
  [
    /^the group is copied into another (store|namespace)$/,
    ({ world }, where) =>
      void startCopy(world, { hasRecord: true, hasVolumes: true, home: where === 'store' ? undefined : 'drill' }),
  ],
  [
    /^the group is copied into another store, and the original starts first$/,
    ({ world }) => {
      const copies = startCopy(world, { hasRecord: true, hasVolumes: true, home: undefined });
      for (const copy of copies) copy.powerOff();
      for (const host of world.hosts) host.start();
      world.clock.after(T / 2, () => copies.forEach((copy) => copy.start()));
    },
  ],
  [
    /^fork, in the copy's store$/,
    (stage) => {
      const { store } = hostOf(stage, "m0'");
      store.put({ ...forked(store.snapshot.record!, 'fork'), revision: store.snapshot.record!.revision + 1 });
    },
  ],
  [
    /^(m\d): starts again at a new address$/,
    (stage, label) => {
      const host = hostOf(stage, label);
      host.address = stage.world.newAddress();
      host.start();
    },
  ],
  [/^(m\d): starts(?: again)?$/, (stage, label) => hostOf(stage, label).start()],
  [/^(m\d): runs (Redis [\d.]+)$/, (stage, label, server) => void (hostOf(stage, label).redis!.server = server)],
  [
    /^(m\d): a script runs on, (having|without having) written$/,
    (stage, label, how) => runScript(hostOf(stage, label), how === 'having'),
  ],
  [
    /^(m\d): Redis says that it is (loading|syncing)$/,
    (stage, label, what) => {
      const redis = hostOf(stage, label).redis!;
      const facts = what === 'loading' ? { loading: true } : { linked: false, syncedBytes: 1 };
      redis.view = () => ({ ...ModelRedis.prototype.view.call(redis), ...facts });
    },
  ],
  [
    /^(m\d): CONFIG SET replica-priority (\d+)$/,
    (stage, label, value) => void (hostOf(stage, label).redis!.replicaPriority = Number(value)),
  ],
  [/^(m\d): Redis is paused by hand$/, (stage, label) => void (hostOf(stage, label).redis!.stalled = 'paused')],
  [
    /^(m\d): Redis applies nothing until it restarts$/,
    (stage, label) => void (hostOf(stage, label).redis!.stalled = 'for good'),
  ],
  [
    /^(m\d): Redis needs a full sync, and each fails$/,
    (stage, label) => {
      const redis = Object.assign(hostOf(stage, label).redis!, { failsSyncs: true, resumable: false });
      redis.uplink!.close(redis);
      return () => void (redis.failsSyncs = false);
    },
  ],
  [
    /^(m\d): the source has (.*)$/,
    (stage, label, what) =>
      hostOf(stage, label).agent!.observe({ kind: 'sourceChecked', difference: `has ${what}`, fullSyncs: 1 }),
  ],
  [
    /^(m\d): Redis crashes, and loads (.*)$/,
    (stage, label, what) => {
      const host = hostOf(stage, label);
      host.crashRedis(1);
      host.disk.snapshot =
        what === 'an append-only file that deletes every key'
          ? { data: null, missing: [], replId: null, offset: 0 }
          : null;
    },
  ],
  [/^(m\d): (.*)$/, harm],
];
