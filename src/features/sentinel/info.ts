/** INFO, with those of a Sentinel's fields that have a meaning for an agent. */
import { machine, release, type } from 'node:os';
import packageJson from '../../../package.json' with { type: 'json' };
import type { Settings } from '../../config/schema.ts';
import { UNKNOWN_ADDRESS } from './fields.ts';
import { REDIS_VERSION } from './session-commands.ts';
import type { PortConnections } from './session.ts';
import type { Topology } from './topology.ts';

export type InfoFields = Readonly<Record<string, string | number>>;

export function info(
  asked: readonly string[],
  topology: Topology,
  settings: Settings,
  connections: PortConnections,
): string {
  const sections = {
    Server: () => server(topology, settings),
    Clients: () => clients(connections, settings),
    Stats: () => statsSection(connections),
    CPU: cpu,
    Sentinel: () => sentinel(topology),
  };
  const names = asked.map((name) => name.toLowerCase());
  const all = names.length === 0 || names.some((name) => ['all', 'default', 'everything'].includes(name));
  const chosen = Object.entries(sections).filter(([heading]) => all || names.includes(heading.toLowerCase()));
  return formatInfo(Object.fromEntries(chosen.map(([heading, fields]) => [heading, fields()])));
}

export function formatInfo(sections: Readonly<Record<string, InfoFields>>): string {
  const parts = Object.entries(sections).map(([heading, fields]) => {
    const lines = Object.entries(fields).map(([name, value]) => `${name}:${value}\r\n`);
    return `# ${heading}\r\n${lines.join('')}`;
  });
  return parts.join('\r\n');
}

function server({ myId }: Topology, { sentinelPort }: Settings): InfoFields {
  const uptimeSeconds = Math.floor(process.uptime());
  return {
    redis_version: REDIS_VERSION,
    redis_mode: 'sentinel',
    os: `${type()} ${release()} ${machine()}`,
    process_id: process.pid,
    run_id: myId,
    tcp_port: sentinelPort,
    server_time_usec: Date.now() * 1000,
    uptime_in_seconds: uptimeSeconds,
    uptime_in_days: Math.floor(uptimeSeconds / 86_400),
    autopilot_version: packageJson.version,
  };
}

function clients(connections: PortConnections, { sentinelMaxClients }: Settings): InfoFields {
  const sessions = connections.sessions();
  return {
    connected_clients: connections.size,
    maxclients: sentinelMaxClients,
    blocked_clients: 0,
    tracking_clients: sessions.filter(({ tracking }) => tracking !== null).length,
    pubsub_clients: sessions.filter(({ subscriptions }) => subscriptions.size > 0).length,
  };
}

function statsSection({ stats }: PortConnections): InfoFields {
  return {
    total_connections_received: stats.accepted,
    total_commands_processed: stats.commands,
    total_net_input_bytes: stats.inputBytes,
    total_net_output_bytes: stats.outputBytes,
    rejected_connections: stats.rejected,
  };
}

function cpu(): InfoFields {
  const { system, user } = process.cpuUsage();
  return { used_cpu_sys: (system / 1e6).toFixed(6), used_cpu_user: (user / 1e6).toFixed(6) };
}

function sentinel({ masterName, primary, down, replicas, sentinels }: Topology): InfoFields {
  const { host, port } = primary ?? UNKNOWN_ADDRESS;
  const master = [
    `name=${masterName},status=${primary ? 'ok' : down === 'o_down' ? 'odown' : 'sdown'},address=${host}:${port}`,
    `slaves=${replicas.length},sentinels=${sentinels.length + 1}`,
  ];
  return {
    sentinel_masters: 1,
    sentinel_tilt: 0,
    sentinel_tilt_since_seconds: -1,
    sentinel_total_tilt: 0,
    sentinel_running_scripts: 0,
    sentinel_scripts_queue_length: 0,
    sentinel_simulate_failure_flags: 0,
    master0: master.join(','),
  };
}
