import type { Presence } from '../io.ts';
import { memberOf, sameAgent, type GroupRecord, type MemberEntry } from '../model/record.ts';
import type { Situation } from '../state/member-state.ts';
import type { Trouble } from '../model/status.ts';
import type { Turn } from '../state/step.ts';

/** An agent that has lost its name to one that it cannot reach tries again after this many timeouts. */
const RETRY_TIMEOUTS = 10;

/** One question to each listed member. */
interface Round {
  readonly id: number;
  readonly sentAtMs: number;
  /** The entry that had this agent's name. */
  readonly holder: MemberEntry | undefined;
  /** The round before this one proved nothing. */
  readonly isRepeat: boolean;
  readonly asked: readonly string[];
  readonly answers: Map<string, Presence>;
}

type Verdict = 'free' | 'undecided' | 'ask again' | Trouble;

/**
 * Finds out whether this agent may take its name. A name and the secret prove nothing, as a copied disk or a second
 * deployment has both. The name is free if no agent answers under it at the listed address, and no member hears one.
 */
export class NameCheck {
  /** Why the name is not free, once that has lasted for 2 T. A member that has just died is heard of for less. */
  trouble: Trouble | null = null;

  private round: Round | null = null;
  private rounds = 0;
  private refusedSinceMs = Infinity;
  private wasSecretRefused = false;
  /** Since when the record has shown that this agent wants the name. */
  private wantedSinceMs: number | null = null;
  private lostAtMs = -Infinity;

  constructor(private readonly self: Situation) {}

  onAnswer(round: number, name: string, presence: Presence): void {
    if (round === this.round?.id) this.round.answers.set(name, presence);
    if (presence.kind === 'member' && presence.secret === 'refused') this.wasSecretRefused = true;
  }

  /** Another agent that uses this store has taken the name, or has said that it keeps it. */
  onLost(nowMs: number): void {
    this.lostAtMs = nowMs;
  }

  /** This agent has the name, so the next check starts afresh. */
  reset(): void {
    this.round = this.trouble = this.wantedSinceMs = null;
    this.refusedSinceMs = Infinity;
    this.wasSecretRefused = false;
  }

  /** Asks whom it must, and says whether the name is free by now. */
  advance(turn: Turn, record: GroupRecord): boolean {
    const { options, timing } = this.self;
    const holder = memberOf(record, options.name);
    const round = this.currentRound(turn, record, holder);
    const verdict = this.judge(turn, record, round, holder);
    if (typeof verdict === 'object') {
      this.refusedSinceMs = Math.min(this.refusedSinceMs, turn.nowMs);
      if (turn.passed(this.refusedSinceMs + 2 * timing.timeoutMs)) this.trouble = verdict;
    }
    const refusedRestMs = this.trouble ? timing.timeoutMs : timing.gatherMs;
    const restMs = verdict === 'free' || verdict === 'undecided' ? 2 * timing.timeoutMs : refusedRestMs;
    if (round.answers.size === round.asked.length && turn.passed(round.sentAtMs + restMs))
      this.ask(turn, record, holder, verdict === 'ask again');
    return verdict === 'free';
  }

  private currentRound(turn: Turn, record: GroupRecord, holder: MemberEntry | undefined): Round {
    const asked = this.round?.holder;
    const isAboutHolder = asked && holder ? sameAgent(asked, holder) : asked === holder;
    return this.round && isAboutHolder ? this.round : this.ask(turn, record, holder, false);
  }

  private ask(
    turn: Turn,
    { members, groupId }: GroupRecord,
    holder: MemberEntry | undefined,
    isRepeat: boolean,
  ): Round {
    const { options, timing } = this.self;
    const asked = holder && sameAgent(holder, options.address) ? [holder] : members;
    const id = ++this.rounds;
    for (const member of asked) turn.act({ kind: 'inquire', round: id, member, groupId, timeoutMs: timing.overdueMs });
    this.round = {
      id,
      sentAtMs: turn.nowMs,
      holder,
      isRepeat,
      asked: asked.map(({ name }) => name),
      answers: new Map(),
    };
    return this.round;
  }

  private judge(turn: Turn, record: GroupRecord, round: Round, holder: MemberEntry | undefined): Verdict {
    const { name, address } = this.self.options;
    const own = round.answers.get(name);
    const witnesses = [...round.answers.values()].filter((answer) => answer.kind === 'member');
    const unanswered = round.asked.length - round.answers.size;
    const graceEndsAtMs = round.sentAtMs + this.self.timing.gatherMs;
    if (holder) {
      if (own?.kind === 'member' || witnesses.some(({ primary }) => primary === name)) return inUse(holder);
      // A cloned machine may still advertise the original's address.
      if (sameAgent(holder, address)) return own ? 'free' : 'undecided';
      // A closed port is later news than a report that came up to T ago.
      const isHeard = own?.kind !== 'absent' && witnesses.some(({ hears }) => hears.includes(name));
      if (isHeard) return own ? inUse(holder) : 'undecided';
    }
    if (witnesses.some(({ secret }) => secret === 'accepted')) {
      // The address of a member that has moved is often silent, so the word of all the others does for it.
      return !holder || own || (unanswered === 1 && turn.passed(graceEndsAtMs)) ? 'free' : 'undecided';
    }
    const isColdStart = witnesses.length === 0 && this.hasStoppedLast(record);
    if (isColdStart && (unanswered === 0 || turn.passed(round.sentAtMs + this.self.timing.heartbeatMs))) return 'free';
    if (unanswered > 0) return 'undecided';
    if (witnesses.length > 0) return this.wasSecretRefused ? wrongSecret(name) : 'ask again';
    return holder ? this.askThroughStore(turn, record, holder) : this.judgeUnopposed(round);
  }

  /** No member has answered a newcomer. A busy machine makes members look silent, so one timeout is no consent. */
  private judgeUnopposed({ answers, isRepeat }: Round): Verdict {
    if ([...answers.values()].every(({ kind }) => kind === 'absent')) return 'free';
    if (this.wasSecretRefused) return wrongSecret(this.self.options.name);
    return isRepeat ? 'free' : 'ask again';
  }

  /** This member stopped cleanly with the group's last primary, so no answer is to be expected, and nothing serves. */
  private hasStoppedLast({ groupId, election, primary }: GroupRecord): boolean {
    const { saved } = this.self.data;
    const isOfLastEpoch = saved?.groupId === groupId && saved.position.epoch === primary?.epoch;
    return election?.cause === 'stop' && isOfLastEpoch && saved.cleanStop && this.lostAtMs === -Infinity;
  }

  /** No member is in reach, but the holder may be alive on another network. If so it uses the store, and answers there. */
  private askThroughStore(turn: Turn, record: GroupRecord, holder: MemberEntry): Verdict {
    const { options, ledger, timing } = this.self;
    const isWanted = holder.wantedBy === options.incarnation;
    if (this.wantedSinceMs !== null && !isWanted) this.onLost(turn.nowMs);
    this.wantedSinceMs = isWanted ? (this.wantedSinceMs ?? turn.nowMs) : null;
    if (!turn.passed(this.lostAtMs + RETRY_TIMEOUTS * timing.timeoutMs)) return inUse(holder);
    if (this.wantedSinceMs !== null) return turn.passed(this.wantedSinceMs + timing.overdueMs) ? 'free' : 'undecided';
    const members = record.members.map((each) => (each === holder ? { ...each, wantedBy: options.incarnation } : each));
    ledger.propose(turn, { ...record, members }, `asking through the store whether ${holder.name} is still in use`);
    return 'undecided';
  }
}

function inUse({ name, host, httpPort }: MemberEntry): Trouble {
  return {
    code: 'name-in-use',
    reason: `The agent at ${host}:${httpPort} is ${name}, so this one stays parked.`,
    remedy:
      'Stop this agent, or give it an AUTOPILOT_NAME and a data directory of its own. ' +
      'If it belongs to a copy of the whole group, with a store of its own: redis-autopilot fork',
  };
}

function wrongSecret(name: string): Trouble {
  return {
    code: 'wrong-secret',
    reason: `The members of the group refuse the secret or the TLS settings of ${name}, so it stays out.`,
    remedy:
      'Give it their Redis password, secret and TLS settings. If it is not theirs, give it an AUTOPILOT_GROUP of its own.',
  };
}
