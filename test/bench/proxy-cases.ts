// The proxy's cases. They run on one store, and each lists its own targets.
import { atLeast, atMost } from './checks.ts';
import { BUSY_CONNECTIONS, MANY_CONNECTIONS, memory } from './memory-trials.ts';
import { number } from './figures.ts';
import { CRASHES, PARTITIONS, PLANNED, SILENT_HOSTS } from './proxied-tables.ts';
import { crashes, partitions, plannedMoves, silences, TIMEOUT_MS } from './proxied-trials.ts';
import { soak } from './soak-trial.ts';
import { speedChecks, speedTables } from './speed-table.ts';
import { speed } from './speed-trial.ts';

const FLAT_MIB = 4;
const NO_SNAPSHOTS = ['--save', ''];
const alone = { contenders: ['consul'], once: true };
const withApplications = { ...alone, rig: { timeoutMs: TIMEOUT_MS, network: true } };

export const PROXY_CASES = {
  'proxy-planned': {
    title: 'Through the proxy: planned moves',
    ...{ ...withApplications, trial: plannedMoves, ...PLANNED },
  },
  'proxy-crash': {
    title: "Through the proxy: a crash of the primary's Redis",
    ...{ ...withApplications, trial: crashes, ...CRASHES, contenders: ['consul', 'sentinel'] },
  },
  'proxy-silence': {
    title: "Through the proxy: the primary's host is lost, or frozen",
    ...{ ...withApplications, trial: silences, ...SILENT_HOSTS },
  },
  'proxy-partition': {
    title: 'Through the proxy: a partition with clients on both sides',
    ...{ ...withApplications, trial: partitions, ...PARTITIONS },
  },
  'proxy-speed': {
    title: "The proxy's speed",
    ...{ ...alone, trial: speed, rig: { redisArgs: NO_SNAPSHOTS }, tables: speedTables },
    targets: ({ consul }) => speedChecks(consul),
  },
  'proxy-memory': {
    title: "The proxy's memory",
    ...{ ...alone, trial: memory, rig: { redisArgs: [...NO_SNAPSHOTS, '--maxclients', '11000'] } },
    columns: {
      restingMiB: 'With no client, MiB',
      acceptingMs: 'Until all busy connections are accepted, ms',
      connections: 'Most connections tried',
      manyMiB: 'Peak with those, MiB',
      unreadMiB: 'Peak under a client that never reads, MiB',
    },
    targets: ({
      consul: {
        trials: [own],
      },
    }) => [
      atMost(`Peak with ${number(BUSY_CONNECTIONS)} busy connections`, own.busyMiB, 100, ' MiB'),
      atMost(`Broken connections of ${number(own.connections)}, through a switchover`, own.brokenConnections, 0),
      atLeast(
        'Connections that work, where the limit on open files allows them',
        own.connections < MANY_CONNECTIONS ? NaN : own.connections - own.brokenConnections,
        MANY_CONNECTIONS,
      ),
      atMost('Growth under a client that never reads', own.unreadGrowthMiB, FLAT_MIB, ' MiB'),
      atMost("Another client's failed calls meanwhile", own.othersFailed, 0),
    ],
  },
  'proxy-soak': {
    title: "The proxy's memory over time",
    ...{ ...alone, trial: soak, rig: { redisArgs: NO_SNAPSHOTS } },
    columns: { rssMiB: 'Peak memory, MiB', cpuPercent: 'Of a core, %' },
    targets: ({
      consul: {
        trials: [own],
      },
    }) => [
      atMost('Growth', own.growthMiB, FLAT_MIB, ' MiB'),
      atMost('Failed calls', own.failed, 0),
      atLeast('Minutes', own.minutes, 20),
    ],
  },
};
