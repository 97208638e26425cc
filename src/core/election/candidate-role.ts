import { isExclusive, rank, rosterFor, type Ballot, type Contender } from './ranking.ts';
import { NOWHERE, describePosition } from '../model/position.ts';
import {
  entryOf,
  memberOf,
  votersOf,
  type ElectingRecord,
  type Election,
  type PrimaryEntry,
  type RoleChange,
} from '../model/record.ts';
import { NO_USER } from '../model/redis.ts';
import { describeRedis } from '../reporting/reporter.ts';
import { restoringTrouble } from './restore.ts';
import { reportFlaw, withFlawNoted } from '../recovery/full-sync.ts';
import { FORCE, PARKED, isWilling, type Situation, type Stance } from '../state/member-state.ts';
import type { Trouble } from '../model/status.ts';
import { claimed, renewed } from '../model/transitions.ts';
import type { Turn } from '../state/step.ts';

/** Every member's part in one election: seal, tell the others, and claim if the rules name this member. */
export class Candidate {
  readonly kind = 'candidate';
  /** Since when nothing has stood in the way of a claim. */
  private decidedAtMs = Infinity;
  private blockedAtMs = Infinity;

  constructor(
    private readonly self: Situation,
    private readonly sinceMs: number,
  ) {}

  decide(turn: Turn, record: ElectingRecord): Stance {
    const { options, peers, redis, timing } = this.self;
    const own = this.ballot(turn, record);
    const ballots = [own, ...record.members.flatMap(({ name }) => peers.current(name, record, turn.nowMs) ?? [])];
    const contenders = rank(record, ballots);
    if (redis.view?.loading) redis.watch(turn, this.sinceMs);
    reportFlaw(turn, this.self, null);

    const { request, restoration, setAside } = this.self;
    const forcedTo = request?.kind === 'failover' ? request.to : null;
    const restoresTo = request?.kind === 'restore' ? request.to : null;
    const loaded = restoration.hasLoadedFor(record);
    const me = contenders.find(({ ballot }) => ballot === own);
    const exclusive = this.isExclusive(turn, record, ballots);
    const isSealed = (name: string | null): boolean => contenders.some(({ ballot }) => ballot.name === name);
    if (loaded || (exclusive && isSealed(restoresTo))) {
      if (me && (loaded || restoresTo === options.name)) this.claim(turn, record, me, contenders, false);
    } else if (isSealed(forcedTo)) {
      // An old primary that is in touch with anything has stepped down or fenced by then.
      const mayForce = me && forcedTo === options.name && (exclusive || turn.passed(this.sinceMs + timing.timeoutMs));
      if (mayForce && this.hasGathered(turn, record, ballots)) this.claim(turn, record, me, contenders, true);
    } else {
      const obstacle = this.obstacle(turn, record, ballots, contenders, exclusive);
      this.decidedAtMs = obstacle ? Infinity : Math.min(this.decidedAtMs, turn.nowMs);
      this.blockedAtMs = obstacle ? Math.min(this.blockedAtMs, turn.nowMs) : Infinity;
      if (obstacle && turn.passed(this.blockedAtMs + 1.5 * timing.timeoutMs)) turn.troubles.push(obstacle);
      if (!obstacle && me && this.isMyTurn(turn, record, me, contenders) && this.hasGathered(turn, record, ballots)) {
        this.claim(turn, record, me, contenders, false);
      }
    }
    const { sealed, released, finalOffset } = own;
    const reason = `sealing for election ${record.epoch}: ${record.election.reason}`;
    const restoring = loaded || (restoresTo === options.name && setAside.pending);
    return { desired: PARKED, reason, sealed, released, finalOffset, restoring };
  }

  private ballot(turn: Turn, record: ElectingRecord): Ballot {
    const { options, redis, data, timing, unfit, stopping, promisedAtMs } = this.self;
    const { name } = options;
    const { priority } = this.self;
    const sealed = redis.parked;
    const wasPrimary = record.primary?.name === name;
    const runId = wasPrimary ? record.primary?.runId : entryOf(record, name)?.runId;
    // A loading Redis cannot be parked, only kept from dialling again.
    const view = redis.desired?.kind === 'parked' ? redis.settled : null;
    const detached = view?.loading === true && view.user === NO_USER;
    // Once loaded it acknowledges what it has, and a primary that is only silent may still be there to confirm that.
    const { exclusive, cause } = record.election;
    const primaryIsGone = exclusive && cause !== 'silence' && cause !== 'unresponsive';
    const neverOnline = detached && primaryIsGone && data.reached.epoch < (record.primary?.epoch ?? 0);
    const quiet = sealed || detached || redis.down !== null;
    const released = quiet && (wasPrimary || turn.passed(promisedAtMs + timing.timeoutMs));
    const finalOffset = runId === undefined ? null : data.testify(runId, sealed || neverOnline);
    return { name, priority, unfit, stopping, redis: describeRedis(turn, this.self), sealed, released, finalOffset };
  }

  private isExclusive(turn: Turn, record: ElectingRecord, ballots: readonly Ballot[]): boolean {
    if (isExclusive(record, ballots)) return true;
    const onSlowLease = votersOf(record).length === 0 && !record.alone;
    return onSlowLease && turn.passed(this.sinceMs + this.self.timing.slowLeaseMs);
  }

  /** Why nobody may claim yet. */
  private obstacle(
    turn: Turn,
    record: ElectingRecord,
    ballots: readonly Ballot[],
    contenders: readonly Contender[],
    exclusive: boolean,
  ): Trouble | null {
    const { options, peers } = this.self;
    const best = contenders[0];
    const absent = record.members.filter(({ name }) => !contenders.some(({ ballot }) => ballot.name === name));
    const missing = absent.map(({ name }) => name).join(', ') || 'more members';
    const richest = contenders.find(({ ballot, dataState }) => !ballot.stopping && dataState.kind !== 'foreign');
    const force = `${FORCE} ${(richest ?? best)?.ballot.name ?? 'NAME'}`;
    const waiting = (why: string, remedy: string): Trouble => {
      return { code: 'awaiting-members', reason: `The election waits for ${missing}: ${why}.`, remedy };
    };
    const noQuorum = (why: string): Trouble => {
      const remedy = `Bring back ${missing}. If they are gone for good: ${force}`;
      return { code: 'no-quorum', reason: `Too few members are in reach ${why}.`, remedy };
    };
    const wouldLose = (why: string): Trouble => {
      const remedy = `Bring back a member that has the data, or accept the loss: ${force}`;
      return { code: 'would-lose-data', reason: `A failover could lose confirmed writes, and ${why}.`, remedy };
    };
    const loading = ballots.some((ballot) => ballot.redis?.loading);
    const tooFew = contenders.length < options.bootstrapExpect;
    // A member that is still saving its data, however slowly, is not absent yet.
    const stoppedAtMs = absent
      .map(({ name }) => peers.last(name))
      .map((heard) => (heard?.report.stopping ? heard.atMs : 0));
    const patient = (): boolean => !turn.passed(Math.max(this.sinceMs, ...stoppedAtMs) + options.absentTimeoutMs);

    const restorer = ballots.find((ballot) => ballot.restoring);
    if (restorer) return restoringTrouble(restorer.name);
    if (!exclusive) return noQuorum(`to be sure that ${record.primary?.name} has stopped`);
    if (!best || (loading && !(best.complete && record.primary))) {
      return waiting(
        'Redis is loading or down',
        `Let it load; if it does not start, see its log. To go on without it: ${force}`,
      );
    }
    if (!record.primary && tooFew) {
      const why = `${contenders.length} of the ${options.bootstrapExpect} expected founders are here`;
      return waiting(why, 'Start the other members, or lower AUTOPILOT_BOOTSTRAP_EXPECT.');
    }
    // An unwilling member with the best data wins just to pass it on, so there must be somebody to take it.
    const takers = contenders.filter(({ ballot, dataState }) => isWilling(ballot) && dataState.kind !== 'foreign');
    if (takers.length === 0 && !isWilling(best.ballot)) {
      const reason = 'No member in reach may be primary: each has priority 0, is in maintenance or is stopping.';
      return { code: 'no-candidate', reason, remedy: `Start a member with a priority above 0, or: ${force}` };
    }
    if (!record.primary) return null;
    if (record.restored && contenders.length * 2 <= record.members.length) {
      return noQuorum('to be sure that the restored record is the newest');
    }
    if ((record.restored || !best.complete) && (absent.length > 0 || tooFew) && patient()) {
      return waiting('they may hold newer data', `Bring them back, or go on without them: ${force}`);
    }
    // What a standby lacks, its source still has.
    if (best.complete || record.standby) return null;
    if (options.strict) return wouldLose('strict mode is on');
    if (contenders.length * 2 < record.members.length) return noQuorum('for a failover that may lose writes');
    if (best.dataState.kind === 'foreign') {
      const reason = `Only ${best.ballot.name} holds keys, and they are from outside the group's history.`;
      return { code: 'foreign-data', reason, remedy: `To make them the group's data: ${FORCE} ${best.ballot.name}` };
    }
    const mayBeBlank = best.dataState.keys === 0 && best.dataState.kind !== 'proven';
    return mayBeBlank && absent.length > 0 ? wouldLose('every member in reach is blank') : null;
  }

  /** The best claims at once. Where it cannot reach the store, each next one that is complete follows after T. */
  private isMyTurn(turn: Turn, record: ElectingRecord, me: Contender, contenders: readonly Contender[]): boolean {
    const { timeoutMs } = this.self.timing;
    if (this.self.isOutOfTime(turn)) return false;
    const place = contenders.indexOf(me);
    // Founders wait, so that the live members of a group whose record was deleted can put it back.
    if (!record.primary) return place === 0 && turn.passed(this.sinceMs + timeoutMs);
    if (this.isLeftOut(record, contenders) && !turn.passed(this.sinceMs + (record.members.length - 1) * timeoutMs)) {
      return false;
    }
    return place === 0 || (me.complete && isWilling(me.ballot) && turn.passed(this.decidedAtMs + place * timeoutMs));
  }

  /** A planned move needs no witnesses, so a replica that is cut off finds itself the best. It goes after all others. */
  private isLeftOut({ election, primary, members }: ElectingRecord, contenders: readonly Contender[]): boolean {
    const { name } = this.self.options;
    const isBystander = election.target !== null && election.target !== name && primary?.name !== name;
    return isBystander && contenders.length * 2 <= members.length;
  }

  /** Whether those who should have a say have had their time to seal. */
  private hasGathered(turn: Turn, record: ElectingRecord, ballots: readonly Ballot[]): boolean {
    const { peers, timing, options } = this.self;
    const deposed = record.election.cause === 'silence' ? record.primary?.name : null;
    const sealed = ballots.filter((ballot) => ballot.sealed).map(({ name }) => name);
    const coming = record.members
      .map(({ name }) => name)
      .filter((name) => name !== deposed && !sealed.includes(name))
      .filter((name) => peers.recent(name, record, turn.nowMs)?.redis?.loading === false);
    // A deposed primary has the most data, but if it is still cut off the rest of the group should go on without it.
    const yields = deposed === options.name && sealed.length * 2 <= record.members.length;
    if (yields || coming.includes(record.election.target ?? '')) return turn.passed(this.sinceMs + timing.timeoutMs);
    return coming.length === 0 || turn.passed(this.sinceMs + timing.gatherMs);
  }

  private claim(
    turn: Turn,
    record: ElectingRecord,
    me: Contender,
    contenders: readonly Contender[],
    forced: boolean,
  ): void {
    const { options, redis, ledger, restoration, data, setAside, signAtMs } = this.self;
    const loaded = restoration.hasLoadedFor(record);
    if (!redis.view || !memberOf(record, options.name) || !(loaded || restoration.isClear(turn, record, me))) return;
    if (record.standby && data.strayed && setAside.keep(turn, 'the source is about to replace it') !== 'kept') return;
    const { epoch, election } = record;
    const lossy = loaded ? record.primary !== null : !me.complete && !record.standby;
    const next = claimed(
      record.standby ? record : withFlawNoted(record, this.self),
      {
        primary: { name: options.name, runId: me.runId, epoch, firstOffset: record.standby ? 0 : redis.view.offset },
        floor: me.dataState.kind === 'foreign' ? NOWHERE : me.dataState.position,
        roster: rosterFor(me, contenders),
        timeoutMs: options.failureTimeoutMs,
        change: {
          epoch,
          atMs: Math.round(turn.wallClockMs),
          from: record.primary?.name ?? null,
          to: options.name,
          ...causeOf(election, { loaded, forced, lossy }),
          durationMs: Math.round(turn.nowMs - (election.cause === 'silence' ? signAtMs : this.sinceMs)),
          lossy,
          ...(!loaded && unconfirmedWrites(record, me)),
        },
      },
      restoration.loadedRequest(record),
    );
    const verdict = lossy ? 'this failover is lossy' : 'no confirmed write is missing';
    const reason = `claiming epoch ${epoch} at ${describePosition(me.dataState.position)}: ${verdict}`;
    ledger.propose(turn, renewed(next, options.incarnation), reason);
  }
}

/** For the history: what came of the election, which may not be what it was opened for. */
function causeOf(
  { cause, reason }: Election,
  { loaded, forced, lossy }: Readonly<Record<'loaded' | 'forced' | 'lossy', boolean>>,
): Pick<RoleChange, 'cause' | 'reason'> {
  if (loaded) return { cause: 'restore', reason };
  if (forced && (lossy || cause !== 'switchover')) return { cause: 'forced', reason };
  return cause === 'restore' ? { cause: 'interrupted', reason: `${reason}, and was not finished` } : { cause, reason };
}

/** For the history: that no write at all is missing or, failing that, the position beyond which any is. */
function unconfirmedWrites(record: ElectingRecord, winner: Contender): Pick<RoleChange, 'position' | 'discardedBytes'> {
  const { primary, election, standby } = record;
  if (!primary || standby || (winner.complete && (election.final || hasAllOf(primary, winner))))
    return { discardedBytes: 0 };
  return winner.dataState.kind === 'proven' ? { position: winner.dataState.position } : {};
}

/** The winner is the old primary, and its Redis ran on or stopped cleanly. */
function hasAllOf(primary: PrimaryEntry, { ballot }: Contender): boolean {
  return ballot.name === primary.name && ballot.finalOffset?.runId === primary.runId;
}
