/** The entries of SENTINEL MASTER, REPLICAS and SENTINELS, with a real Sentinel's fields in its order. */
import { map, type SentinelReply } from './reply.ts';
import type { SentinelInstance, Topology } from './topology.ts';

type Fields = Record<string, string | number>;

/** How a Sentinel writes an address that it does not know. */
export const UNKNOWN_ADDRESS = { host: '?', port: 0 };

/** The `failover-timeout`, in failure timeouts. SENTINEL FAILOVER withdraws its request if it has no answer by then. */
export const FAILOVER_TIMEOUTS = 10;

export function masterEntry(topology: Topology): SentinelReply {
  const { primary, masterName } = topology;
  // While the primary is unknown, the entry has no address, since some clients and most scripts ignore the flags.
  const instance = primary ?? { name: masterName, ...UNKNOWN_ADDRESS, runId: '', up: false };
  return entry({
    ...common('master', instance, topology),
    ...reported('master'),
    'config-epoch': topology.epoch,
    'num-slaves': topology.replicas.length,
    'num-other-sentinels': topology.sentinels.length,
    quorum: topology.quorum,
    'failover-timeout': FAILOVER_TIMEOUTS * topology.timeoutMs,
    'parallel-syncs': Math.max(1, topology.replicas.length),
  });
}

export function replicaEntry(replica: SentinelInstance, topology: Topology): SentinelReply {
  const { linked, priority, position } = replica.member;
  const { host, port } = topology.primary ?? UNKNOWN_ADDRESS;
  return entry({
    ...common('slave', replica, topology),
    ...reported('slave'),
    'master-link-down-time': 0,
    'master-link-status': linked && replica.member.reachable ? 'ok' : 'err',
    'master-host': host,
    'master-port': port,
    'slave-priority': sentinelPriority(priority ?? 100),
    'slave-repl-offset': position?.offset ?? 0,
    'replica-announced': 1,
  });
}

export function sentinelEntry(sentinel: SentinelInstance, topology: Topology): SentinelReply {
  return entry({
    ...common('sentinel', sentinel, topology),
    'last-hello-message': 0,
    'voted-leader': '?',
    'voted-leader-epoch': 0,
  });
}

function common(
  role: 'master' | 'slave' | 'sentinel',
  { name, host, port, runId, up }: Omit<SentinelInstance, 'member'>,
  { timeoutMs, down }: Topology,
): Fields {
  const isAgreed = role === 'master' && down === 'o_down';
  return {
    name,
    ip: host,
    port,
    runid: runId,
    flags: up ? role : `s_down,${isAgreed ? 'o_down,' : ''}${role},disconnected`,
    'link-pending-commands': 0,
    'link-refcount': 1,
    'last-ping-sent': 0,
    'last-ok-ping-reply': 0,
    'last-ping-reply': 0,
    ...(!up && { 's-down-time': 0 }),
    ...(!up && isAgreed && { 'o-down-time': 0 }),
    'down-after-milliseconds': timeoutMs,
  };
}

function reported(role: string): Fields {
  return { 'info-refresh': 0, 'role-reported': role, 'role-reported-time': 0 };
}

/** A Sentinel prefers the lower priority, and an agent the higher. For both, 0 means "never" and 100 is the default. */
function sentinelPriority(priority: number): number {
  return priority === 0 ? 0 : Math.ceil(10_000 / priority);
}

function entry(fields: Fields): SentinelReply {
  return map(Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, String(value)])));
}
