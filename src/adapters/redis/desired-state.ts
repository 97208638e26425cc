import {
  FENCED,
  NO_USER,
  PARKING,
  sameEndpoint,
  type Endpoint,
  type DesiredRedisState,
} from '../../core/model/redis.ts';
import type { SourceLink } from './source-link.ts';
import type { RedisCommand } from './client.ts';
import { HOLD_SCRIPTS, type ScriptStep } from './script-fence.ts';
import { createUser, passwordOf } from './users.ts';
import type { Secrets } from '../../config/credentials/keyring.ts';

export interface SteeringContext {
  /** A primary accepts them all. */
  readonly secrets: Secrets;
  /** The one with which a replica attaches. */
  readonly secret: string;
  /** The address by which others reach this Redis. */
  readonly announce: Endpoint;
  /** Every user of ours that Redis may have by the time these commands run. */
  readonly users: readonly string[];
  /** A pause of ours may be in force. */
  readonly paused: boolean;
  /** Somebody has set `replica-read-only no`. */
  readonly writable: boolean;
  readonly scripts: ScriptStep;
  /** Disconnect the clients in the same instant as the upstream changes. */
  readonly disconnects: boolean;
  /** Set where this member may be the primary of a standby. */
  readonly sourceLink?: SourceLink | undefined;
}

export const UNPAUSE: RedisCommand = ['CLIENT', 'UNPAUSE'];

/** Replicas are of neither type, and Redis spares the connection that asks. */
export const DISCONNECT: readonly RedisCommand[] = [
  ['CLIENT', 'KILL', 'TYPE', 'normal'],
  ['CLIENT', 'KILL', 'TYPE', 'pubsub'],
];

/** Without a password Redis would send no AUTH at all, and a server that asks for none would let it sync. */
const FOLLOW_NOBODY: readonly RedisCommand[] = [set('masteruser', NO_USER), set('masterauth', 'none')];

/**
 * The commands that take Redis from any state to a desired state, in an order that is safe at every point.
 * Redis ignores a REPLICAOF that names its present upstream, so repeating them cuts no link.
 */
export function commandsFor(desired: DesiredRedisState, context: SteeringContext): RedisCommand[] {
  return [...(context.writable ? [set('replica-read-only', 'yes')] : []), ...stepsTo(desired, context)];
}

function stepsTo(desired: DesiredRedisState, context: SteeringContext): RedisCommand[] {
  const wanted = desired.kind === 'primary' ? desired.users : [];
  const unwanted = context.users.filter((user) => !wanted.includes(user));
  const deleteUsers: RedisCommand[] = unwanted.length > 0 ? [['ACL', 'DELUSER', ...unwanted]] : [];
  const hold = context.scripts === 'hold' ? [HOLD_SCRIPTS] : [];
  const release = context.scripts === 'release' ? [UNPAUSE] : [];
  const unpause = context.paused && context.scripts !== 'hold' ? [UNPAUSE] : release;
  const disconnect = context.disconnects ? DISCONNECT : [];
  const { attach = [], detach = [] } = context.sourceLink ?? {};
  const source = desired.kind === 'primary' ? desired.source : undefined;

  switch (desired.kind) {
    case 'parked':
      // A handover's pause stays until there is a new primary.
      return [
        set('min-replicas-to-write', FENCED),
        ...deleteUsers,
        ...FOLLOW_NOBODY,
        ...disconnect,
        // A promotion gives a new id. Redis is fenced, and parked again before any client's command runs.
        ...(desired.newId ? [['REPLICAOF', 'NO', 'ONE'] as const] : []),
        ['REPLICAOF', PARKING.host, PARKING.port],
        ...detach,
        ...release,
      ];
    case 'replica':
      return [
        set('min-replicas-to-write', FENCED),
        ...deleteUsers,
        ...detach,
        set('masteruser', desired.user),
        set('masterauth', passwordOf(context.secret, desired.groupId, desired.user)),
        set('replica-announce-ip', context.announce.host),
        set('replica-announce-port', context.announce.port),
        ...disconnect,
        ['REPLICAOF', desired.upstream.host, desired.upstream.port],
        // A pause would hold back the replication stream too.
        ...unpause,
      ];
    case 'primary':
      return [
        ...hold,
        // A lag of 0 would turn `min-replicas-to-write` off, and the fence with it.
        set('min-replicas-max-lag', Math.max(1, desired.maxLagSeconds)),
        set('min-replicas-to-write', desired.minReplicas),
        ...(source && !sameEndpoint(source, PARKING) ? attach : [...FOLLOW_NOBODY, ...detach]),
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

function set(name: string, value: string | number): RedisCommand {
  return ['CONFIG', 'SET', name, value];
}
