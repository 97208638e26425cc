/** The commands that ask about the group. Each answer is made from the agent's status at the moment of answering. */
import type { FeatureContext } from '../feature.ts';
import { config } from './config.ts';
import { containerCommand } from './dispatch.ts';
import { MAX_HOLD_MS, type QuestionHold } from './question-hold.ts';
import { FailoverCommand } from './failover.ts';
import { masterEntry, replicaEntry, sentinelEntry } from './fields.ts';
import { infoCache } from './info-cache.ts';
import { info } from './info.ts';
import { REFUSED } from './refusals.ts';
import { error, NO_ARRAY, status, type SentinelReply } from './reply.ts';
import {
  command,
  type SentinelCommand,
  type SentinelCommands,
  type PortConnections,
  type DeferredReply,
  type ClientSession,
} from './session.ts';
import { StoreCheck } from './store-check.ts';
import { topologyOf, type Topology } from './topology.ts';

const NO_SUCH_MASTER = error('ERR No such master with that name');

export function groupCommands(
  context: FeatureContext,
  hold: QuestionHold,
  connections: PortConnections,
): SentinelCommands {
  const { settings } = context;
  const failover = new FailoverCommand(context);
  const store = new StoreCheck(context.store);
  const storeHasFailed = (): boolean => context.status().troubles.some(({ code }) => code === 'store-unavailable');
  const currentTopology = (): Topology => topologyOf(context.status(), settings);

  const answerOrHold = (
    answer: (topology: Topology) => SentinelReply,
    topology = currentTopology(),
  ): SentinelReply | DeferredReply => {
    const ready = topology.primary ? null : hold.wait(context.status(), topology);
    return ready ? { ready, answer: () => answer(currentTopology()) } : answer(topology);
  };
  /** A subcommand whose one argument is the master name. */
  const withMasterName = (
    run: (topology: Topology, session: ClientSession) => SentinelReply | DeferredReply,
    unknown = NO_SUCH_MASTER,
  ): SentinelCommand =>
    command(1, 1, ([name], session) => {
      const topology = currentTopology();
      return name === topology.masterName ? run(topology, session) : unknown;
    });
  const replicas = withMasterName(announcedReplicas);
  const address = withMasterName((topology) => answerOrHold(masterAddress, topology), NO_ARRAY);
  const one = withMasterName((topology) => answerOrHold(master, topology));
  const all = command(0, 0, () => answerOrHold((topology) => [masterEntry(topology)]));

  return {
    role: command(0, 0, () => ['sentinel', [currentTopology().masterName]]),
    info: command(0, Infinity, (sections) => info(sections, currentTopology(), settings, connections)),
    sentinel: containerCommand('sentinel', {
      'get-master-addr-by-name': address,
      'get-primary-addr-by-name': address,
      master: one,
      primary: one,
      masters: all,
      primaries: all,
      replicas,
      slaves: replicas,
      sentinels: withMasterName((topology) => topology.sentinels.map((sentinel) => sentinelEntry(sentinel, topology))),
      ckquorum: withMasterName((topology) => checkQuorum(topology, store, storeHasFailed())),
      myid: command(0, 0, () => currentTopology().myId),
      failover: withMasterName((topology, session) => failover.start(session, topology)),
      'info-cache': command(1, Infinity, (names) => infoCache(names, currentTopology())),
      'pending-scripts': command(0, 0, () => []),
      config: command(2, Infinity, (args) => config(args, context.status(), settings)),
      ...REFUSED.sentinel,
    }),
  };
}

/**
 * Gives the last known primary where possible: Predis, Lettuce and Redisson take null for "no such master", and ask no
 * other agent.
 */
function masterAddress({ lastKnown }: Topology): SentinelReply {
  return lastKnown ? [lastKnown.host, String(lastKnown.port)] : NO_ARRAY;
}

/**
 * Gives an error if other agents may know the primary. node-redis asks the next Sentinel only after an error, and not
 * when the master is flagged as down.
 */
function master(topology: Topology): SentinelReply {
  if (topology.primary || !(topology.isolated || topology.othersSeePrimary)) return masterEntry(topology);
  return error('MASTERDOWN This agent cannot reach the primary, and others may know better. Ask another.');
}

/** Leaves out replicas with `replica-announced no`. A Sentinel does so only here, and reports them everywhere else. */
function announcedReplicas(topology: Topology): SentinelReply {
  return topology.replicas.filter(({ member }) => member.announced).map((replica) => replicaEntry(replica, topology));
}

/** SENTINEL CKQUORUM checks the store too, since a failover needs the store as well as enough members. */
function checkQuorum(
  { usable, quorum }: Topology,
  store: StoreCheck,
  storeHasFailed: boolean,
): SentinelReply | DeferredReply {
  const count = `${usable} usable Sentinels.`;
  if (usable < quorum) {
    return error(`NOQUORUM ${count} Not enough available Sentinels to reach the specified quorum for this master`);
  }
  let reply = error(`NOQUORUM ${count} The store does not answer, so no failover can be authorized`);
  if (storeHasFailed) return reply;
  const ready = store.check(MAX_HOLD_MS).then((answers) => {
    if (answers) reply = status(`OK ${count} Quorum and failover authorization can be reached`);
  });
  return { ready, answer: () => reply };
}
