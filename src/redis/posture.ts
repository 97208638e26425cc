import { FENCED, NO_USER, PARKING, sameEndpoint, type Endpoint, type Posture } from '../core/redis.ts';
import type { SourceLink } from '../standby/link.ts';
import type { Command } from './client.ts';
import { HOLD_SCRIPTS, type ScriptStep } from './script-fence.ts';
import { createUser, passwordOf, type Secrets } from './users.ts';

export interface PostureContext {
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

export const UNPAUSE: Command = ['CLIENT', 'UNPAUSE'];

/** Replicas are of neither type, and Redis spares the connection that asks. */
export const DISCONNECT: readonly Command[] = [
  ['CLIENT', 'KILL', 'TYPE', 'normal'],
  ['CLIENT', 'KILL', 'TYPE', 'pubsub'],
];

/** Without a password Redis would send no AUTH at all, and a server that asks for none would let it sync. */
const FOLLOW_NOBODY: readonly Command[] = [set('masteruser', NO_USER), set('masterauth', 'none')];

/**
 * The commands that take Redis from any state to a posture, in an order that is safe at every point.
 * Redis ignores a REPLICAOF that names its present upstream, so repeating them cuts no link.
 */
export function commandsFor(posture: Posture, context: PostureContext): Command[] {
  return [...(context.writable ? [set('replica-read-only', 'yes')] : []), ...stepsTo(posture, context)];
}

function stepsTo(posture: Posture, context: PostureContext): Command[] {
  const wanted = posture.kind === 'primary' ? posture.users : [];
  const unwanted = context.users.filter((user) => !wanted.includes(user));
  const deleteUsers: Command[] = unwanted.length > 0 ? [['ACL', 'DELUSER', ...unwanted]] : [];
  const hold = context.scripts === 'hold' ? [HOLD_SCRIPTS] : [];
  const release = context.scripts === 'release' ? [UNPAUSE] : [];
  const unpause = context.paused && context.scripts !== 'hold' ? [UNPAUSE] : release;
  const disconnect = context.disconnects ? DISCONNECT : [];
  const { attach = [], detach = [] } = context.sourceLink ?? {};
  const source = posture.kind === 'primary' ? posture.source : undefined;

  switch (posture.kind) {
    case 'parked':
      // A handover's pause stays until there is a new primary.
      return [
        set('min-replicas-to-write', FENCED),
        ...deleteUsers,
        ...FOLLOW_NOBODY,
        ...disconnect,
        // A promotion gives a new id. Redis is fenced, and parked again before any client's command runs.
        ...(posture.newId ? [['REPLICAOF', 'NO', 'ONE'] as const] : []),
        ['REPLICAOF', PARKING.host, PARKING.port],
        ...detach,
        ...release,
      ];
    case 'replica':
      return [
        set('min-replicas-to-write', FENCED),
        ...deleteUsers,
        ...detach,
        set('masteruser', posture.user),
        set('masterauth', passwordOf(context.secret, posture.groupId, posture.user)),
        set('replica-announce-ip', context.announce.host),
        set('replica-announce-port', context.announce.port),
        ...disconnect,
        ['REPLICAOF', posture.upstream.host, posture.upstream.port],
        // A pause would hold back the replication stream too.
        ...unpause,
      ];
    case 'primary':
      return [
        ...hold,
        // A lag of 0 would turn `min-replicas-to-write` off, and the fence with it.
        set('min-replicas-max-lag', Math.max(1, posture.maxLagSeconds)),
        set('min-replicas-to-write', posture.minReplicas),
        ...(source && !sameEndpoint(source, PARKING) ? attach : [...FOLLOW_NOBODY, ...detach]),
        ...deleteUsers,
        ...wanted.map((user) => createUser(context.secrets, posture.groupId, user)),
        ...disconnect,
        source ? ['REPLICAOF', source.host, source.port] : ['REPLICAOF', 'NO', 'ONE'],
        ...(posture.pauseMs > 0
          ? [...release, ['CLIENT', 'PAUSE', Math.ceil(posture.pauseMs), 'WRITE'] as const]
          : unpause),
      ];
  }
}

function set(name: string, value: string | number): Command {
  return ['CONFIG', 'SET', name, value];
}
