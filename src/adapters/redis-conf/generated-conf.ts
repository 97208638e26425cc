/**
 * The redis.conf that Redis is started with: the agent's defaults, the user's lines, then the directives that the agent
 * owns. A later line wins.
 */
import { FENCED, NO_USER } from '../../core/model/redis.ts';
import { isDefinedInUserConf, passwordLines } from './acl.ts';
import { keyringOf } from '../../config/credentials/keyring.ts';
import { tlsFilesOf } from '../../config/credentials/tls.ts';
import { storeKindOf } from '../../config/store-kind.ts';
import { quoteWord } from './conf-syntax.ts';
import { maxmemoryFromLimit } from './memory-limit.ts';
import { isLoopback } from '../../base/address.ts';
import { SETTING_OF_DIRECTIVE, type RedisPlan } from './plan.ts';
import { lastOf, valueOf } from './user-conf.ts';

export interface ConfLine {
  readonly text: string;
  /** Where the user wrote it. */
  readonly where?: string;
}

/** These let a failover end in a partial resync. The agent fits the backlog to `maxmemory` once Redis runs. */
const REPLICATION_DEFAULTS = [
  'repl-backlog-size 64mb',
  'repl-backlog-ttl 0',
  'repl-diskless-sync-delay 0',
  'client-output-buffer-limit replica 512mb 128mb 60',
];

const OWNED = [
  ...Object.keys(SETTING_OF_DIRECTIVE),
  'daemonize',
  'supervised',
  'masteruser',
  'masterauth',
  'replicaof',
];

function isReachedOnlyFromThisHost({ settings, binds }: RedisPlan): boolean {
  if (binds.length > 0 && binds.every(isLoopback)) return true;
  return settings.advertise ? isLoopback(settings.advertise) : storeKindOf(settings.store ?? '') === 'file';
}

/** Without a password, protected mode would shut out the other members. */
function mustDisableProtectedMode(plan: RedisPlan): boolean {
  return plan.settings.redisPassword === undefined && !isReachedOnlyFromThisHost(plan);
}

/** Redis has one port. With TLS on, it takes no plain connections. */
function portLines({ settings, directives }: RedisPlan): string[] {
  const files = tlsFilesOf(settings);
  if (!files) return [`port ${settings.redisPort}`];
  // A `tls-auth-clients` in the user's configuration is never loosened.
  const authClients = settings.tlsAuthClients ? 'yes' : (valueOf(directives, 'tls-auth-clients') ?? 'no');
  return [
    'port 0',
    `tls-port ${settings.redisPort}`,
    `tls-cert-file ${quoteWord(files.cert)}`,
    `tls-key-file ${quoteWord(files.key)}`,
    `tls-ca-cert-file ${quoteWord(files.ca)}`,
    `tls-auth-clients ${quoteWord(authClients)}`,
    'tls-replication yes',
  ];
}

export function generateConf(plan: RedisPlan): ConfLine[] {
  const { dataDir, bind } = plan.settings;
  const maxmemory = maxmemoryFromLimit(plan.settings);
  const ours = (...texts: (string | false)[]): ConfLine[] => texts.flatMap((text) => (text ? [{ text }] : []));
  return [
    ...ours(
      '# Written by redis-autopilot at every start. Changes made here do not last.',
      // `dir` comes first, because Redis opens a relative logfile as soon as it reads that line.
      `dir ${quoteWord(dataDir)}`,
      '# Defaults',
      ...REPLICATION_DEFAULTS,
      maxmemory !== undefined && `maxmemory ${maxmemory}`,
      mustDisableProtectedMode(plan) && 'protected-mode no',
      '# Your configuration and arguments',
    ),
    ...plan.directives.filter(({ name }) => !OWNED.includes(name)),
    ...ours(
      '# Owned by the agent',
      'daemonize no',
      'supervised no',
      ...portLines(plan),
      bind !== undefined && `bind ${quoteWord(bind)}`,
      ...passwordLines(plan, keyringOf(plan.settings).current),
      `masteruser ${NO_USER}`,
      // Redis sends its masteruser only when it has a masterauth.
      'masterauth none',
      `min-replicas-to-write ${FENCED}`,
    ),
  ];
}

export function confWarnings(plan: RedisPlan): string[] {
  const { directives, settings, binds } = plan;
  const warnings: string[] = [];
  const remedy = 'Set AUTOPILOT_REDIS_PASSWORD or AUTOPILOT_REDIS_PASSWORD_FILE.';
  if (mustDisableProtectedMode(plan) && !isDefinedInUserConf(plan, 'default') && !settings.tlsAuthClients) {
    warnings.push(
      valueOf(directives, 'protected-mode')?.toLowerCase() === 'yes'
        ? `Redis has protected-mode yes and no password, so members on other hosts cannot replicate from it. ${remedy}`
        : `Redis has no password and protected mode is off: anyone who reaches its port can use it. ${remedy}`,
    );
  }
  const bind = lastOf(directives, 'bind');
  if (bind && !settings.bind && binds.every(isLoopback) && !isReachedOnlyFromThisHost({ ...plan, binds: [] })) {
    warnings.push(
      `${bind.where} binds Redis to loopback, where other hosts cannot reach it. Remove it, or set --bind.`,
    );
  }
  const maxmemory = lastOf(directives, 'maxmemory');
  if (maxmemory && settings.maxmemoryPercent > 0) {
    warnings.push(`maxmemoryPercent has no effect, because ${maxmemory.where} sets maxmemory. Remove one of them.`);
  }
  if (directives.some(({ name, where }) => name === 'requirepass' && where.startsWith('the argument'))) {
    warnings.push(`--requirepass shows the password in the process list. ${remedy}`);
  }
  return warnings;
}
