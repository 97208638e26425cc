import packageJson from '../../../package.json' with { type: 'json' };
import { votersOf } from '../../core/model/record.ts';
import { TROUBLE_CODES, type MemberStatus } from '../../core/model/status.ts';
import { counter, gauge, seconds, type Metric, type Sample } from '../../base/metrics.ts';

export function memberMetrics(status: MemberStatus): Metric[] {
  const { record, lag, members, troubles } = status;
  const own = members.find(({ name }) => name === status.name);
  const flags = <T extends string>(label: string, all: readonly T[], holds: (each: T) => boolean): Sample[] =>
    all.map((each) => ({ labels: { [label]: each }, value: Number(holds(each)) }));
  const roles = flags('role', ['primary', 'replica', 'parked'], (role) => role === status.role);
  const codes = flags('code', TROUBLE_CODES, (code) => troubles.some((trouble) => trouble.code === code));
  return [
    gauge('role', '1 for the role that this member has.', roles),
    gauge('writable', '1 if this member is the primary and takes writes.', Number(status.writable)),
    gauge('readable', '1 if this member is a replica that is offered for reads.', Number(status.readable)),
    gauge('ready', '1 if this member is ready.', Number(status.ready)),
    gauge('primary_known', '1 if this member is sure that a primary serves.', Number(status.primary !== null)),
    gauge('standby', '1 if the group is a standby, and so takes no writes.', Number(record?.standby === true)),
    gauge('trouble', '1 for each trouble that this member reports.', codes),
    gauge('epoch', 'The epoch that this member acts on.', status.epoch),
    gauge('members', 'Members in the record.', members.length),
    gauge('members_reachable', 'Members in reach, this one included.', members.filter((m) => m.reachable).length),
    gauge('voters', 'Replicas that are in sync.', record ? votersOf(record).length : 0),
    gauge('replication_offset_bytes', "The offset of this member's data.", own?.position?.offset ?? null),
    gauge('replication_lag_bytes', 'How far this replica is behind.', lag?.bytes ?? null),
    gauge('replication_lag_seconds', 'How long this replica has been behind.', seconds(lag?.ms)),
    gauge('lease_margin_seconds', 'How long this primary may take writes unrenewed.', seconds(status.leaseMarginMs)),
    gauge('failure_timeout_seconds', "The group's failure timeout.", seconds(record?.timeoutMs)),
  ];
}

/** These replace prom-client's own process metrics, which would keep a 10 ms timer running in an idle agent. */
export function processMetrics(): Metric[] {
  const { user, system } = process.cpuUsage();
  return [
    gauge('build_info', "The agent's version.", [{ labels: { version: packageJson.version }, value: 1 }]),
    gauge('start_time_seconds', 'When the agent started.', Math.round(performance.timeOrigin / 1000)),
    gauge('resident_memory_bytes', "The agent's memory, without Redis's.", process.memoryUsage.rss()),
    counter('cpu_seconds_total', "The agent's processor time, without Redis's.", (user + system) / 1e6),
  ];
}
