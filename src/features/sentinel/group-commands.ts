/** The commands that ask about the group. Each answer is made from the status of that very moment. */
import type { FeatureContext } from '../feature.ts';
import { config } from './config.ts';
import { family } from './dispatch.ts';
import { MAX_HOLD_MS, type Doubt } from './doubt.ts';
import { Failover } from './failover.ts';
import { masterEntry, replicaEntry, sentinelEntry } from './fields.ts';
import { infoCache } from './info-cache.ts';
import { info } from './info.ts';
import { REFUSED } from './refusals.ts';
import { error, NO_ARRAY, status, type Reply } from './reply.ts';
import { command, type Command, type Commands, type Connections, type Deferred, type Session } from './session.ts';
import { StoreCheck } from './store-check.ts';
import { topologyOf, type Topology } from './topology.ts';

const NO_SUCH_MASTER = error('ERR No such master with that name');

export function groupCommands(context: FeatureContext, doubt: Doubt, connections: Connections): Commands {
  const { settings } = context;
  const failover = new Failover(context);
  const store = new StoreCheck(context.store);
  const storeHasFailed = (): boolean => context.status().troubles.some(({ code }) => code === 'store-unavailable');
  const now = (): Topology => topologyOf(context.status(), settings);

  const patiently = (answer: (topology: Topology) => Reply, topology = now()): Reply | Deferred => {
    const ready = topology.primary ? null : doubt.wait(context.status(), topology);
    return ready ? { ready, answer: () => answer(now()) } : answer(topology);
  };
  const named = (run: (topology: Topology, session: Session) => Reply | Deferred, unknown = NO_SUCH_MASTER): Command =>
    command(1, 1, ([name], session) => {
      const topology = now();
      return name === topology.masterName ? run(topology, session) : unknown;
    });
  const replicas = named(announcedReplicas);
  const address = named((topology) => patiently(masterAddress, topology), NO_ARRAY);
  const one = named((topology) => patiently(master, topology));
  const all = command(0, 0, () => patiently((topology) => [masterEntry(topology)]));

  return {
    role: command(0, 0, () => ['sentinel', [now().masterName]]),
    info: command(0, Infinity, (sections) => info(sections, now(), settings, connections)),
    sentinel: family('sentinel', {
      'get-master-addr-by-name': address,
      'get-primary-addr-by-name': address,
      master: one,
      primary: one,
      masters: all,
      primaries: all,
      replicas,
      slaves: replicas,
      sentinels: named((topology) => topology.sentinels.map((sentinel) => sentinelEntry(sentinel, topology))),
      ckquorum: named((topology) => checkQuorum(topology, store, storeHasFailed())),
      myid: command(0, 0, () => now().myId),
      failover: named((topology, session) => failover.start(session, topology)),
      'info-cache': command(1, Infinity, (names) => infoCache(names, now())),
      'pending-scripts': command(0, 0, () => []),
      config: command(2, Infinity, (args) => config(args, context.status(), settings)),
      ...REFUSED.sentinel,
    }),
  };
}

/** Predis, Lettuce and Redisson take null for "no such master", and ask no other agent. */
function masterAddress({ lastKnown }: Topology): Reply {
  return lastKnown ? [lastKnown.host, String(lastKnown.port)] : NO_ARRAY;
}

/** node-redis stays with a Sentinel that calls the master down, and goes on to the next only after an error. */
function master(topology: Topology): Reply {
  if (topology.primary || !(topology.isolated || topology.othersSeePrimary)) return masterEntry(topology);
  return error('MASTERDOWN This agent cannot reach the primary, and others may know better. Ask another.');
}

/** A Sentinel leaves out a replica with `replica-announced no` here, but counts it and tells of it everywhere else. */
function announcedReplicas(topology: Topology): Reply {
  return topology.replicas.filter(({ member }) => member.announced).map((replica) => replicaEntry(replica, topology));
}

/** A failover takes the store as well as the members. */
function checkQuorum({ usable, quorum }: Topology, store: StoreCheck, storeHasFailed: boolean): Reply | Deferred {
  const count = `${usable} usable Sentinels.`;
  if (usable < quorum) {
    return error(`NOQUORUM ${count} Not enough available Sentinels to reach the specified quorum for this master`);
  }
  let reply = error(`NOQUORUM ${count} The store does not answer, so no failover can be authorized`);
  if (storeHasFailed) return reply;
  const ready = store.answers(MAX_HOLD_MS).then((answers) => {
    if (answers) reply = status(`OK ${count} Quorum and failover authorization can be reached`);
  });
  return { ready, answer: () => reply };
}
