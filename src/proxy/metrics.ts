import { counter, gauge, type Metric } from '../base/metrics.ts';
import type { RedisProxy } from './proxy.ts';

export function proxyMetrics({
  settings,
  sessions,
  route,
  agents,
  barrier,
  counts,
  moves,
  closings,
}: RedisProxy): Metric[] {
  const waiting = [...sessions.all].reduce((sum, { conversation }) => sum + conversation.waitingCount, 0);
  // A handover closes the gate too, and is no outage for as long as its primary is heard.
  const hasPrimary = route.gate !== 'nothing' || (route.isHandingOver && route.view.own !== null);
  const { user, system } = process.cpuUsage();
  return [
    gauge('proxy_clients', "Clients' connections.", sessions.all.size),
    gauge('proxy_has_primary', '1 if commands reach a primary.', Number(hasPrimary)),
    gauge(
      'proxy_epoch',
      'The epoch of the last primary that the proxy has used.',
      route.current?.elected.primary.epoch ?? 0,
    ),
    gauge('proxy_agents', 'Agents that the proxy hears.', agents.heard().length),
    gauge('proxy_durable', '1 if the proxy is set to confirm writes.', Number(settings.proxyDurable)),
    gauge(
      'proxy_unconfirmed',
      '1 while writes are answered unconfirmed as no replica is in sync, or go to a source.',
      Number(route.isUnconfirmed),
    ),
    gauge('proxy_waiting_commands', 'Commands that wait for a primary.', waiting),
    gauge('proxy_buffered_bytes', 'What the proxy holds of requests and replies.', sessions.heldBytes),
    gauge('proxy_resident_memory_bytes', "The proxy's memory.", process.memoryUsage.rss()),
    counter('proxy_cpu_seconds_total', "The proxy's processor time.", (user + system) / 1e6),
    counter('proxy_commands_total', "Clients' commands.", counts.commands),
    counter('proxy_barriers_total', 'Barriers sent to confirm writes.', barrier.counts.barriers),
    counter('proxy_barrier_seconds_total', 'Time spent waiting for barriers.', barrier.counts.waitedMs / 1000),
    counter('proxy_moves_total', 'Changes of primary that the proxy has followed.', moves.read()),
    counter('proxy_resent_commands_total', 'Commands that were safe to send again, and were.', counts.resent),
    counter('proxy_timed_out_commands_total', 'Commands that got an error for lack of a primary.', counts.timedOut),
    counter('proxy_refused_connections_total', 'Connections that the proxy has refused.', counts.refused),
    counter('proxy_closed_connections_total', 'Connections that the proxy had to close.', closings.read()),
  ];
}
