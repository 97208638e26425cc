/** The entries of SENTINEL MASTER, REPLICAS and SENTINELS, with a real Sentinel's fields in its order. */
import { map, type Reply } from './reply.ts';
import type { Instance, Topology } from './topology.ts';

type Fields = Record<string, string | number>;

/** How a Sentinel writes an address that it does not know. */
export const NOWHERE = { host: '?', port: 0 };

/** A switchover that nobody takes up is dropped after this many failure timeouts. */
export const FAILOVER_TIMEOUTS = 10;

export function masterEntry(topology: Topology): Reply {
  const { primary, masterName } = topology;
  // Some clients and most scripts ignore the flags, so the last known address is not given either.
  const instance = primary ?? { name: masterName, ...NOWHERE, runId: '', up: false };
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

export function replicaEntry(replica: Instance, topology: Topology): Reply {
  const { linked, priority, position } = replica.member;
  const { host, port } = topology.primary ?? NOWHERE;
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

export function sentinelEntry(sentinel: Instance, topology: Topology): Reply {
  return entry({
    ...common('sentinel', sentinel, topology),
    'last-hello-message': 0,
    'voted-leader': '?',
    'voted-leader-epoch': 0,
  });
}

function common(
  role: 'master' | 'slave' | 'sentinel',
  { name, host, port, runId, up }: Omit<Instance, 'member'>,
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

/** A Sentinel prefers the lower number, and we the higher. Both keep 0 for "never" and have 100 as the default. */
function sentinelPriority(priority: number): number {
  return priority === 0 ? 0 : Math.ceil(10_000 / priority);
}

function entry(fields: Fields): Reply {
  return map(Object.fromEntries(Object.entries(fields).map(([name, value]) => [name, String(value)])));
}
