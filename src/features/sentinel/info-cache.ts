/** SENTINEL INFO-CACHE. An agent keeps no INFO of other members, so it gives the few lines that heartbeats tell it. */
import { formatInfo, type InfoFields } from './info.ts';
import type { Reply } from './reply.ts';
import type { Instance, Topology } from './topology.ts';

/** Like the ages in the other replies. */
const AGE_MS = 0;

export function infoCache(names: readonly string[], { masterName, primary, replicas }: Topology): Reply {
  if (!names.includes(masterName)) return [];
  const texts = [
    primary && infoOf(primary, { role: 'master', ...offsetOf('master_repl_offset', primary) }),
    ...replicas.map((replica) => replicaInfo(replica, primary)),
  ];
  return [masterName, texts.map((text) => [AGE_MS, text])];
}

/** Null is a Sentinel's answer for a Redis that it has no INFO of. */
function replicaInfo(replica: Instance, primary: Instance | null): string | null {
  const { reachable, redis, linked } = replica.member;
  if (!reachable || redis === 'unknown' || redis === 'down') return null;
  // A Redis that is not attached may be parked or syncing, and heartbeats do not say which.
  const link = linked && {
    role: 'slave',
    ...(primary && { master_host: primary.host, master_port: primary.port }),
    master_link_status: 'up',
  };
  return infoOf(replica, { ...link, ...offsetOf('slave_repl_offset', replica) });
}

function infoOf({ runId, port }: Instance, replication: InfoFields): string {
  return formatInfo({ Server: { ...(runId !== '' && { run_id: runId }), tcp_port: port }, Replication: replication });
}

function offsetOf(field: string, { member: { position } }: Instance): InfoFields {
  return position ? { [field]: position.offset } : {};
}
