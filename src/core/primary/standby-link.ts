/**
 * A standby group follows an outside Redis, its source. Its primary is then a replica of the source that passes the
 * stream on, so replication ids and offsets are the source's, and nobody takes a write.
 */
import type { Resignation } from './handover.ts';
import { comparePositions } from '../model/position.ts';
import type { Request, ServingRecord } from '../model/record.ts';
import { PARKING, isParked, type Endpoint, type RedisView } from '../model/redis.ts';
import { checkTrust, renewId, reportFlaw } from '../recovery/full-sync.ts';
import { FORCE, type Situation, type Stance } from '../state/member-state.ts';
import { answered } from '../model/transitions.ts';
import type { Turn } from '../state/step.ts';

/** How many replicas the source is taken to have. */
const SOURCE_REPLICAS = 4;
const LIKE_THE_SOURCE = "Set the standby's Redis up like the source's, and restart its members.";

/** The link from a standby's primary to the source, for one epoch. */
export class SourceLink {
  private hasBegun = false;

  constructor(
    private readonly self: Situation,
    private readonly sinceMs: number,
    /** The data has been without a flaw in this epoch, or may have under an earlier agent, so replicas may have synced from it. */
    private wasSound: boolean,
  ) {}

  /** A full sync may have passed the flaw on unseen. A new epoch has every member attach anew, and look for that. */
  resignation({ alone }: ServingRecord): Resignation | null {
    const { data, options } = this.self;
    if (!data.flaw || !this.wasSound || alone) return null;
    return { cause: 'unfit', reason: `the Redis of ${options.name} ${data.flaw.why}`, target: null, paused: null };
  }

  /** Where Redis replicates from now, or the stance that must come first. */
  follow(turn: Turn, record: ServingRecord, view: RedisView): Endpoint | Stance {
    const { data, redis, source, sourceFacts, timing } = this.self;
    const { difference, fullSyncs } = sourceFacts;
    if (!this.hasBegun) checkTrust(record, this.self);
    this.hasBegun = true;
    this.wasSound ||= !data.flaw;
    data.learn({ replId: view.replId, epoch: record.epoch, firstOffset: 0 });
    if (difference) turn.trouble('source-differs', `The source ${difference}.`, LIKE_THE_SOURCE);
    reportFlaw(turn, this.self, difference && LIKE_THE_SOURCE);
    // A full sync would drop the data, and then fail or go wrong again.
    if (data.flaw && difference) return PARKING;
    const renewing = renewId(turn, this.self, this.self.sourceBackoff);
    if (renewing) return renewing;
    const follows = redis.settled !== null && !isParked(view);
    if (follows) this.self.sourceBackoff.follow(turn, view, { fullSyncs, replicas: SOURCE_REPLICAS }, timing);
    if (!view.linked && !view.loading) this.awaitLink(turn);
    if (this.self.sourceBackoff.isResting(turn)) return PARKING;
    return source ?? (view.linked || view.loading ? view.upstream : null) ?? PARKING;
  }

  private awaitLink(turn: Turn): void {
    const { redis, options, source, timing } = this.self;
    redis.watch(turn, this.sinceMs);
    if (!turn.passed(this.sinceMs + 2 * timing.timeoutMs)) return;
    const state =
      this.self.sourceBackoff.failures > 0
        ? 'Its full syncs fail, so it tries less and less often.'
        : 'A first sync of much data takes time.';
    turn.trouble(
      'source-down',
      `${options.name} is not replicating from the standby's source${source ? `, ${source.host}:${source.port}` : ''}.`,
      `${state} Check the standby settings and both Redis logs. If the source is gone for good: redis-autopilot promote --force`,
    );
  }
}

/** Has the primary resign once it has the source's last byte. The election that follows is an ordinary one. */
export function cutOver(turn: Turn, self: Situation, record: ServingRecord, view: RedisView): Resignation | null {
  const { request, redis, options, peers, data } = self;
  if (request?.kind !== 'promote') return null;
  const objection = objectionTo(request, self);
  if (objection) {
    self.ledger.propose(turn, answered(record, false, objection), `no promotion: ${objection}`);
    return null;
  }
  // After the source has lost writes, a member that has yet to resync is ahead on a dead branch, and would win.
  const ahead = record.members.find(({ name }) => {
    const theirs = peers.recent(name, record, turn.nowMs)?.redis;
    return (
      theirs &&
      theirs.replId !== view.replId &&
      comparePositions(theirs.dataState.position, data.dataState.position) > 0
    );
  });
  if (ahead && !view.linked && !view.loading) {
    // Without a link to the source nobody can resync, so waiting would change nothing.
    const reason = `${ahead.name} holds other data, which may be newer. To keep it: ${FORCE} ${ahead.name}. To drop it, stop that member. Then promote again`;
    self.ledger.propose(turn, answered(record, false, reason), `no promotion: ${reason}`);
  }
  if (ahead || !hasAllFor(request, view)) {
    redis.watch(turn, request.seenAtMs);
    return null;
  }
  return { cause: 'promote', reason: 'the standby is being promoted', target: options.name, paused: null };
}

/**
 * Judged again on the record that the resignation replaces: whoever withdraws the request resumes the source,
 * and must be able to count on the group staying a standby.
 */
export function withStandbyEnded(record: ServingRecord, self: Situation): ServingRecord {
  const { request } = record;
  const { view } = self.redis;
  if (request?.kind !== 'promote' || !view || !hasAllFor(request, view) || objectionTo(request, self)) return record;
  return answered({ ...record, standby: false }, true, 'the standby is promoted');
}

/** A promotion without `--force` names the source's last offset, and promises that the standby has all up to there. */
function objectionTo(
  { offset, despiteDifferences }: Request,
  { options, data, sourceFacts }: Situation,
): string | null {
  if (offset === undefined) return null;
  const difference = sourceFacts.difference && `the source ${sourceFacts.difference}`;
  if (data.flaw) return `the Redis of ${options.name} ${data.flaw.why}${difference ? `, and ${difference}` : ''}`;
  return difference && !despiteDifferences ? `${difference}. If that is unused, add --despite-differences` : null;
}

function hasAllFor({ replId, offset = 0 }: Request, view: RedisView): boolean {
  return !view.loading && view.offset >= offset && (replId === undefined || replId === view.replId);
}
