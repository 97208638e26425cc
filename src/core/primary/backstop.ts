/** `min-replicas-to-write`, which stops a primary's writes on the day that its agent dies and its replicas are gone. */
import { memberOf, quorumOf, votersOf, type RosterEntry, type ServingRecord } from '../model/record.ts';
import { FENCED, sameEndpoint, type RedisView } from '../model/redis.ts';
import type { Situation } from '../state/member-state.ts';
import type { Timing } from '../timing.ts';
import type { Turn } from '../state/step.ts';

/** `min-replicas-max-lag`: Redis does not count a replica that has acknowledged nothing for longer. */
export function maxLagSecondsOf({ timeoutMs }: Timing): number {
  return Math.max(2, Math.ceil(timeoutMs / 1000));
}

/** Whether Redis may soon stop counting a replica. The agent looks often enough to see this before Redis acts on it. */
function isLate({ lagSeconds }: RedisView['replicas'][number], timing: Timing): boolean {
  return lagSeconds >= Math.max(2, maxLagSecondsOf(timing) / 2);
}

function replicaOf(
  voter: RosterEntry,
  record: ServingRecord,
  view: RedisView,
): RedisView['replicas'][number] | undefined {
  const member = memberOf(record, voter.name);
  return (
    member && view.replicas.find((replica) => sameEndpoint(replica, { host: member.host, port: member.redisPort }))
  );
}

/** There are voters, and the Redis of none of them acknowledges. */
export function areVotersMute(record: ServingRecord, view: RedisView, timing: Timing): boolean {
  const voters = votersOf(record);
  const acknowledges = (voter: RosterEntry): boolean => {
    const replica = replicaOf(voter, record, view);
    return replica !== undefined && !isLate(replica, timing);
  };
  return voters.length > 0 && !voters.some(acknowledges);
}

/**
 * While the agent lives, the lease alone decides. So a voter whose agent answers does not arm the backstop while its
 * Redis is detached or busy, and the backstop never rises past what Redis has.
 */
export function backstopOf(turn: Turn, self: Situation, record: ServingRecord, view: RedisView): number {
  const { options, peers, redis, timing } = self;
  const arming = votersOf(record).filter((voter) => {
    const report = peers.recent(voter.name, record, turn.nowMs);
    const replica = replicaOf(voter, record, view);
    return !report || (report.redis?.linked === true && !(replica && isLate(replica, timing)));
  });
  const asked = redis.desired?.kind === 'primary' ? redis.desired.minReplicas : view.minReplicas;
  const reachable = Math.max(asked === FENCED ? 0 : asked, view.replicas.length);
  return Math.max(Math.min(quorumOf(record), arming.length, reachable), options.minReplicas, options.strict ? 1 : 0);
}

/** Whether Redis counts enough replicas to take a write. */
export function meetsBackstop(view: RedisView, timing: Timing): boolean {
  return view.replicas.filter(({ lagSeconds }) => lagSeconds <= maxLagSecondsOf(timing)).length >= view.minReplicas;
}
