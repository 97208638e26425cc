/**
 * Every setting. Flags, variables, file keys, help and the reference all come from here.
 * A feature's settings are a table in sections/, which is listed below in `sections` and in `fields`.
 */
import { backupSettings } from './sections/backup.ts';
import { discoverySettings } from './sections/discovery.ts';
import { etcdSettings } from './sections/etcd.ts';
import { jobSettings } from './sections/jobs.ts';
import { proxySettings } from './sections/proxy.ts';
import { redisSettings } from './sections/redis.ts';
import { securitySettings } from './sections/security.ts';
import { sentinelSettings } from './sections/sentinel.ts';
import { standbySettings } from './sections/standby.ts';
import { userSettings } from './sections/users.ts';
import { hookSettings, type HookSettings } from './sections/hooks.ts';
import {
  boolean,
  dnsLabel,
  duration,
  host,
  hostAndPort,
  integer,
  listOf,
  matching,
  oneOf,
  password,
  path,
} from './kinds.ts';
import { setting, type Setting, type SettingSource, type SettingTable, type Values } from './setting.ts';
import { STORE_FORMS } from './store-kind.ts';

export const MEMBER_NAME = /^[A-Za-z0-9._-]{1,253}$/;

const memberName = matching('name', MEMBER_NAME, 'up to 253 letters, digits, dots, underscores and hyphens');
const storeAddress = matching('store', /^.+$/, STORE_FORMS);
const port = integer(1, 65535, 'port');

const group = {
  store: setting('store', storeAddress, `Where the group keeps its record: ${STORE_FORMS}.`, {
    derived: 'kubernetes in a pod',
  }),
  group: setting('group', dnsLabel, 'Name of the group, its record and its services.', { default: 'redis' }),
  namespace: setting('namespace', dnsLabel, 'Kubernetes namespace of the record.', {
    derived: "the pod's or the context's",
  }),
  peers: setting(
    'peers',
    listOf(hostAndPort),
    'Agents to ask before starting a new group, and through which a proxy finds the group.',
    {
      default: '',
      live: true,
    },
  ),
  bootstrapExpect: setting('bootstrapExpect', integer(1, 100), 'Members to wait for before starting a new group.', {
    default: '1',
    live: true,
  }),
  strict: setting(
    'strict',
    boolean,
    'Refuse writes with no replica in sync, and require --force for a failover that may lose confirmed writes.',
    {
      default: 'false',
      live: true,
    },
  ),
  minReplicas: setting('minReplicas', integer(0, 100), 'Refuse writes with fewer replicas than this.', {
    default: '0',
    live: true,
  }),
};

const member = {
  name: setting('name', memberName, 'Name of this member.', { derived: "the state file's, else the host name" }),
  priority: setting(
    'priority',
    integer(0, 1_000_000),
    'A member with a higher number is preferred as primary; 0 is never primary.',
    {
      default: '100',
      derived: "100, or by Redis's replica-priority",
      live: true,
    },
  ),
  dataDir: setting('dataDir', path, "Redis's data directory, where the agent also keeps its files.", {
    default: '/data',
  }),
  watchConfig: setting('watchConfig', boolean, 'Reload whenever the configuration file changes.', { default: 'false' }),
};

const network = {
  advertise: setting('advertise', host, 'Address by which others reach this member.', { derived: 'detected' }),
  bind: setting('bind', host, "Address on which Redis and the agent listen, or a proxy's HTTP port.", {
    derived: 'all',
  }),
  redisPort: setting('redisPort', port, "Redis's port.", { default: '6379' }),
  httpPort: setting('httpPort', port, 'Port for other agents, probes, metrics and the status page.', {
    default: '8008',
  }),
  sentinelPort: setting('sentinelPort', integer(0, 65535, 'port'), 'Port for Sentinel clients; 0 turns it off.', {
    default: '26379',
  }),
};

const timing = {
  failureTimeoutMs: setting(
    'failureTimeout',
    duration(300, 600_000),
    'How long a primary may be silent before it is replaced.',
    { default: '2s', live: true },
  ),
  busyTimeoutMs: setting('busyTimeout', duration(), "How long a primary's Redis may leave its own agent unanswered.", {
    derived: '5 failure timeouts',
    live: true,
  }),
  absentTimeoutMs: setting(
    'absentTimeout',
    duration(),
    'How long an election waits for absent members that may have newer data.',
    {
      default: '30s',
      live: true,
    },
  ),
  stopTimeoutMs: setting(
    'stopTimeout',
    duration(),
    'How long a stopping member tries to hand over, or a proxy to close its connections.',
    {
      default: '20s',
    },
  ),
  addressDelayMs: setting(
    'addressDelay',
    duration(0, 60_000),
    'How long a Service, DNS or a load balancer may still lead clients to a member after a change.',
    { default: '3s' },
  ),
  forgetAfterMs: setting('forgetAfter', duration(), 'How long a silent member stays in the record.', {
    default: '1h',
    live: true,
  }),
  maxLagMs: setting('maxLag', duration(), 'A replica further behind than this is not offered for reads.', {
    default: '10s',
    live: true,
  }),
};

const secrets = {
  redisPassword: setting('redisPassword', password, "Redis's password. By default it is also the group's secret.", {
    secret: true,
  }),
  redisPasswordFile: setting('redisPasswordFile', path, 'File that holds the Redis password.'),
  secret: setting('secret', password, "The group's secret, which authenticates agents and replication.", {
    secret: true,
    derived: 'the Redis password',
  }),
  secretFile: setting('secretFile', path, "File that holds the group's secret."),
};

const logging = {
  logLevel: setting('logLevel', oneOf('debug', 'info', 'warn', 'error', 'silent'), 'The lowest level that is logged.', {
    default: 'info',
    live: true,
  }),
  logFormat: setting('logFormat', oneOf('auto', 'json', 'text'), 'With auto, text on a terminal and JSON elsewhere.', {
    default: 'auto',
  }),
};

/** The tables of settings by heading, in the order in which the help and docs/settings.md show them. */
export const sections: Readonly<Record<string, SettingTable>> = {
  Group: group,
  Member: member,
  Redis: redisSettings,
  Network: network,
  Timing: timing,
  Secrets: secrets,
  Security: securitySettings,
  Users: userSettings,
  etcd: etcdSettings,
  Sentinel: sentinelSettings,
  Discovery: discoverySettings,
  Backup: backupSettings,
  Standby: standbySettings,
  Proxy: proxySettings,
  Logging: logging,
  Hooks: hookSettings,
  Jobs: jobSettings,
};

/** The settings that are fields of Settings itself. */
export const fields = {
  ...group,
  ...member,
  ...redisSettings,
  ...network,
  ...timing,
  ...secrets,
  ...logging,
  ...sentinelSettings,
  ...discoverySettings,
  ...backupSettings,
  ...standbySettings,
  ...proxySettings,
  ...securitySettings,
  ...userSettings,
  ...etcdSettings,
  ...jobSettings,
};

export const allSettings: readonly Setting[] = Object.values(sections).flatMap((table) => Object.values(table));

export interface Settings extends Values<typeof fields> {
  readonly busyTimeoutMs: number;
  /** Empty when there is neither a secret nor a Redis password. */
  readonly secret: string;
  readonly hooks: HookSettings;
  readonly configFile: string | undefined;
  /** Where each value came from, by file key. A setting that is at its default has no entry. */
  readonly sources: Readonly<Record<string, SettingSource>>;
  /** Messages for the log about likely mistakes that do not prevent a start. */
  readonly warnings: readonly string[];
}
