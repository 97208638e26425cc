/** Translates a desired state into Redis commands. */
import {
  FENCED,
  NO_USER,
  PARKING,
  sameEndpoint,
  type Endpoint,
  type DesiredRedisState,
} from '../../core/model/redis.ts';
import type { StandbySourceCommands } from './standby-source.ts';
import { configSet, type RedisCommand } from './client.ts';
import { HOLD_SCRIPTS, type ScriptPauseAction } from './script-fence.ts';
import { createUser, passwordOf } from './users.ts';
import type { Secrets } from '../../config/credentials/keyring.ts';

export interface SteeringContext {
  /** The group's secrets. A primary accepts the passwords derived from each of them. */
  readonly secrets: Secrets;
  /** The secret with which a replica logs in to its primary. */
  readonly secret: string;
  /** The address by which others reach this Redis. */
  readonly announce: Endpoint;
  /** Every ACL user of the agents' that Redis may have by the time these commands run. */
  readonly users: readonly string[];
  /** A CLIENT PAUSE that the agent sent may be in force. */
  readonly paused: boolean;
  /** Somebody has set `replica-read-only no`. */
  readonly writable: boolean;
  readonly scripts: ScriptPauseAction;
  /** Disconnect the clients in the same instant as the upstream changes. */
  readonly disconnects: boolean;
  /** Set where this member may be the primary of a standby. */
  readonly standbySource?: StandbySourceCommands | undefined;
}

export const UNPAUSE: RedisCommand = ['CLIENT', 'UNPAUSE'];

/** Disconnects the applications. Replicas are of neither type, and Redis spares the connection that sends these. */
export const DISCONNECT: readonly RedisCommand[] = [
  ['CLIENT', 'KILL', 'TYPE', 'normal'],
  ['CLIENT', 'KILL', 'TYPE', 'pubsub'],
];

/**
 * Credentials that no server accepts. `masterauth` must have a value: without one Redis sends no AUTH at all, and a
 * server that requires no password would let it sync.
 */
const REPLICATE_FROM_NOBODY: readonly RedisCommand[] = [
  configSet('masteruser', NO_USER),
  configSet('masterauth', 'none'),
];

/**
 * The commands that take Redis from any state to a desired state, in an order that is safe at every point.
 * Redis ignores a REPLICAOF that names its present upstream, so repeating them cuts no link.
 */
export function commandsFor(desired: DesiredRedisState, context: SteeringContext): RedisCommand[] {
  return [...(context.writable ? [configSet('replica-read-only', 'yes')] : []), ...stepsTo(desired, context)];
}

function stepsTo(desired: DesiredRedisState, context: SteeringContext): RedisCommand[] {
  const wanted = desired.kind === 'primary' ? desired.users : [];
  const unwanted = context.users.filter((user) => !wanted.includes(user));
  const deleteUsers: RedisCommand[] = unwanted.length > 0 ? [['ACL', 'DELUSER', ...unwanted]] : [];
  const hold = context.scripts === 'hold' ? [HOLD_SCRIPTS] : [];
  const release = context.scripts === 'release' ? [UNPAUSE] : [];
  const unpause = context.paused && context.scripts !== 'hold' ? [UNPAUSE] : release;
  const disconnect = context.disconnects ? DISCONNECT : [];
  const { attach = [], detach = [] } = context.standbySource ?? {};
  const source = desired.kind === 'primary' ? desired.source : undefined;

  switch (desired.kind) {
    case 'parked':
      // Parking does not end a handover's pause, which stays until there is a new primary.
      return [
        configSet('min-replicas-to-write', FENCED),
        ...deleteUsers,
        ...REPLICATE_FROM_NOBODY,
        ...disconnect,
        // A promotion gives Redis a new replication id. Redis is fenced, and is parked again before any client's
        // command runs.
        ...(desired.newId ? [['REPLICAOF', 'NO', 'ONE'] as const] : []),
        ['REPLICAOF', PARKING.host, PARKING.port],
        ...detach,
        ...release,
      ];
    case 'replica':
      return [
        configSet('min-replicas-to-write', FENCED),
        ...deleteUsers,
        ...detach,
        configSet('masteruser', desired.user),
        configSet('masterauth', passwordOf(context.secret, desired.groupId, desired.user)),
        configSet('replica-announce-ip', context.announce.host),
        configSet('replica-announce-port', context.announce.port),
        ...disconnect,
        ['REPLICAOF', desired.upstream.host, desired.upstream.port],
        // A pause would hold back the replication stream too.
        ...unpause,
      ];
    case 'primary':
      return [
        ...hold,
        // A lag of 0 would turn `min-replicas-to-write` off, and the fence with it.
        configSet('min-replicas-max-lag', Math.max(1, desired.maxLagSeconds)),
        configSet('min-replicas-to-write', desired.minReplicas),
        ...(source && !sameEndpoint(source, PARKING) ? attach : [...REPLICATE_FROM_NOBODY, ...detach]),
        ...deleteUsers,
        ...wanted.map((user) => createUser(context.secrets, desired.groupId, user)),
        ...disconnect,
        source ? ['REPLICAOF', source.host, source.port] : ['REPLICAOF', 'NO', 'ONE'],
        ...(desired.pauseMs > 0
          ? [...release, ['CLIENT', 'PAUSE', Math.ceil(desired.pauseMs), 'WRITE'] as const]
          : unpause),
      ];
  }
}
