import type { Candidate } from '../election/candidate-role.ts';
import type { Follower } from '../replica/replica-role.ts';
import type { Leader } from '../primary/primary-role.ts';
import { entryOf, memberOf, type GroupRecord, type MemberEntry } from '../model/record.ts';
import type { Report } from '../model/report.ts';
import { describeRedis } from './reporter.ts';
import type { Situation, Stance } from '../state/member-state.ts';
import type { MemberStatus, MemberSummary, Trouble } from '../model/status.ts';
import { Turn } from '../state/step.ts';

export type Part = Leader | Follower | Candidate;

type Word = Pick<Report, 'redis' | 'priority' | 'unfit' | 'stopping' | 'readable'>;

function summarize(
  record: GroupRecord,
  member: MemberEntry,
  word: Word | undefined,
  reachable: boolean,
): MemberSummary {
  const redis = word?.redis;
  const leads = record.state === 'serving' && record.primary.name === member.name;
  const { name, host, redisPort, httpPort, sentinelPort } = member;
  return {
    name,
    host,
    redisPort,
    httpPort,
    sentinelPort,
    reachable,
    standing: leads ? 'primary' : (entryOf(record, member.name)?.standing ?? 'none'),
    redis: !word ? 'unknown' : !redis ? 'down' : redis.loading ? 'loading' : 'up',
    runId: redis?.runId ?? null,
    linked: redis?.linked ?? false,
    readable: reachable && word?.readable === true,
    announced: redis?.announced ?? true,
    position: redis?.dataState.position ?? null,
    lagBytes: redis?.lagBytes ?? null,
    priority: word?.priority ?? null,
    unfit: word?.unfit ?? null,
    stopping: word?.stopping ?? false,
  };
}

/** Judged at `nowMs` and not at the last turn, so that an agent that was frozen claims nothing on its old view. */
export function overview(
  self: Situation,
  part: Part | null,
  stance: Stance,
  troubles: readonly Trouble[],
  nowMs: number,
): MemberStatus {
  const { options, ledger, peers, timing, unfit, stopping } = self;
  // An outsider shows no record, so that nothing which goes by the status acts in the member's name.
  const record = part && ledger.record;
  const leader = part?.kind === 'leader' && stance.heartbeat ? part : null;
  const follower = part?.kind === 'follower' ? part : null;
  const leaseMarginMs = leader ? Math.max(0, leader.leaseEndsAtMs - nowMs) : 0;
  const writable = leaseMarginMs > 0 && stance.heartbeat?.writable === true;
  const sure = writable || (follower !== null && nowMs - follower.suspicion.writableAtMs < timing.leaseMs);
  const well = unfit === null && !stopping;
  const votes = stance.linked === true && record !== null && entryOf(record, options.name)?.standing === 'voter';
  const lag = follower?.progress.lag ?? null;
  const own: Word = {
    redis: describeRedis(new Turn(nowMs, 0), self, stance),
    priority: self.priority,
    readable: stance.readable,
    unfit,
    stopping,
  };
  return {
    name: options.name,
    incarnation: options.incarnation,
    role: leader ? 'primary' : stance.desired?.kind === 'replica' ? 'replica' : 'parked',
    reason: stance.reason,
    epoch: record?.epoch ?? 0,
    writable,
    readable: stance.readable ?? false,
    ready: well && (leaseMarginMs > 0 || votes),
    primary: (sure && record?.primary && memberOf(record, record.primary.name)) || null,
    lag,
    leaseMarginMs: leader && leaseMarginMs < Infinity ? leaseMarginMs : null,
    troubles,
    members:
      record?.members.map((member) =>
        member.name === options.name
          ? summarize(record, member, own, true)
          : summarize(record, member, peers.last(member.name)?.report, !!peers.recent(member.name, record, nowMs)),
      ) ?? [],
    record,
  };
}
